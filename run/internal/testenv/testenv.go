// Package testenv is for tests that need something of the machine.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Missing skips the test, or fails it when CI=true, where everything that the tests need is installed.
func Missing(t testing.TB, reason any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// Need calls Missing unless the program is on the PATH.
func Need(t testing.TB, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		Missing(t, err)
	}
}
