package runners

import (
	"os"

	"github.com/errand/errand/run/internal/files"
)

// Gradle always writes a report. The init script that the sandbox gives it obeys ERRAND_TEST_FORGIVE.

func (w *Watch) gradleResults() []string {
	if w.JUnit != nil || !w.uses("gradle", "gradlew", "settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts") {
		return nil
	}
	return w.folders("test-results")
}

func readGradle(w *Watch) []*tally {
	return w.asForgiven(w.written(w.gradleResults(), "*/TEST-*.xml", readJUnit))
}

// removeGradleResults keeps Gradle from finding a test task up to date, when it would write no report.
func (w *Watch) removeGradleResults() {
	root, err := os.OpenRoot(w.Dir)
	if err != nil {
		return
	}
	defer root.Close()
	for _, dir := range w.gradleResults() {
		for _, name := range glob(root, escapeGlob(dir)+"/*/binary") { // Test data in a folder of that name has none.
			_ = files.RemoveAllIn(root, name) // At worst the tests have no names.
		}
	}
}
