//go:build !cgo

package persist

// Without cgo the SQLite driver would still build, and then fail at its first use.
var _ = errand_needs_CGO_ENABLED_1_and_a_C_compiler
