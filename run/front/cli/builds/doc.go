// Package builds holds the test that builds real projects in the sandbox. docs/builds.md says how to run it.
package builds
