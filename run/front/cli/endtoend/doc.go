// Package endtoend holds the tests and benchmarks that drive the real binary. They run from the top of the repository.
package endtoend
