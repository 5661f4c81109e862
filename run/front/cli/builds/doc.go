// Package builds holds the test that builds real projects in the sandbox. docs/architecture.md says how to run it.
package builds
