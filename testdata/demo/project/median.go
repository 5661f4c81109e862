// Package stats is a sample project with one bug, for trying errand.
package stats

import "slices"

// Median returns the middle of values, which must not be empty.
func Median(values []float64) float64 {
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	return sorted[len(sorted)/2]
}
