package runners

// askMaven needs nothing for a report, which Surefire and Failsafe always write.
func askMaven(w *Watch) []string {
	if !w.Forgive {
		return nil
	}
	return []string{prepend("MAVEN_OPTS", "-Dmaven.test.failure.ignore=true", " ")}
}

func readMaven(w *Watch) []*tally {
	if !w.uses("mvn", "pom.xml") {
		return nil
	}
	return w.asForgiven(w.written(w.folders("target"), "{surefire,failsafe}-reports/TEST-*.xml", readJUnit))
}

func (w *Watch) asForgiven(found []*tally) []*tally {
	for _, source := range found {
		source.forgiven = w.Forgive
	}
	return found
}
