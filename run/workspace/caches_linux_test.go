package workspace

import (
	"strings"
	"testing"

	"github.com/errand/errand/run/internal/testenv"
	"github.com/errand/errand/schemas"
)

func TestUsersCachesAreReadAndNotWritten(t *testing.T) {
	testenv.Need(t, "ccache")
	atBothLevels(t, func(t *testing.T, s confinedSite) {
		s.put("Makefile", "")
		s.put("c/a.c", "int a;")
		s.put("go.mod", "module sample\n")
		s.put("a.go", "package sample\n")
		s.put("pom.xml", "")
		s.put("build.gradle", "")
		s.put("../home/.m2/repository/a/1/a-1.jar", "jar")
		s.put("../home/.gradle/gradle.properties", "mirror=here\nrepoPassword=madeup7Kq2pw\n")
		s.options.Permissions.AllowHosts = schemas.List{"unused.test"}
		s.setenv("GRADLE_OPTS=-Duser.home=" + s.base + "/home")
		s.open()
		outside := func(script string) string {
			outcome, err := s.w.Run(t.Context(), Command{Script: script, Origin: Unconfined})
			check(t, err)
			equal(t, outcome.ExitCode, 0)
			return outcome.Output
		}
		const listing = "cd ~ && find .cache/go-build .cache/ccache .m2 .gradle -printf '%p %i %s\n' | sort | cksum"
		contains(t, outside("go build -v && ccache cc -c c/a.c"), "sample")
		before := outside(listing)

		equal(t, s.succeeds("go build -v"), "")
		contains(t, s.succeeds("ccache cc -c c/a.c && ccache --print-stats"), "direct_cache_hit\t1")
		equal(t, s.succeeds("echo 'var A int' >>a.go; go build -v; go build -v; echo 'int b;' >>c/a.c; ccache cc -c c/a.c"), "sample\n")
		equal(t, s.succeeds(`set -- $MAVEN_OPTS; cd "${1#*=}/a/1" && cat a-1.jar && touch new.jar`), "jar")
		s.fails(`set -- $MAVEN_OPTS; echo more >>"${1#*=}/a/1/a-1.jar"`)
		s.succeeds(`cd "$GRADLE_USER_HOME" && grep mirror=here gradle.properties && ! grep madeup gradle.properties`)
		equal(t, outside(listing), before)
	})
}

func TestHalfDoneCheckoutIsExplained(t *testing.T) {
	atBothLevels(t, func(t *testing.T, s confinedSite) {
		var warnings []string
		s.options.Warn = func(text string) { warnings = append(warnings, text) }
		s.put("errand.yaml", "version: 1\n")
		s.host("git add -A && git commit -qm one && git branch first && echo >>errand.yaml && git commit -qam two")
		s.open()
		if output := s.run("git checkout first").Output; s.level == "namespaces" {
			contains(t, output, "half done")
			contains(t, strings.Join(warnings, ""), "half done")
		} else {
			contains(t, output, "the change was undone")
		}
	})
}

func TestCheckoutOutsideTheWorkspaceIsExplained(t *testing.T) {
	atBothLevels(t, func(t *testing.T, s confinedSite) {
		var warnings []string
		s.options.Warn = func(text string) { warnings = append(warnings, text) }
		s.put("svc/api/file", "")
		s.host("git add -A && git commit -qm one && git branch first && echo more >>README.md && git commit -qam two && git branch second")
		s.options.Dir += "/svc/api"
		s.open()
		contains(t, s.run("git switch first").Output, "README.md, which is outside the workspace")
		contains(t, strings.Join(warnings, ""), "--allow-write")

		s.options.Permissions.AllowWrite = schemas.List{"../.."}
		s.open()
		equal(t, s.succeeds("git checkout -qf second && git switch -q first && git status --porcelain"), "")
	})
}

func TestEnvFilesAroundTheWorkspaceAreClosed(t *testing.T) {
	atBothLevels(t, func(t *testing.T, s confinedSite) {
		s.put("svc/api/file", "")
		s.put(".env", "NAME=closed\n")
		s.put("svc/.env", "NAME=closed\n")
		s.put("web/deep/.env", "NAME=closed\n")
		s.put(".env.test", "NAME=open\n")
		s.host("touch -d yesterday .env && git add -f .env && git commit -qm settings")
		s.options.Dir += "/svc/api"
		s.options.Permissions.AllowRead = schemas.List{"../../.env.test"}
		s.open()
		for _, path := range []string{"../../.env", "../.env", "../../web/deep/.env"} {
			lacks(t, s.run("cat "+path).Output, "NAME=")
		}
		contains(t, s.succeeds("cat ../../README.md ../../.env.test && git status --short"), "NAME=open")
		s.succeeds("echo more >>file && git add -A :/svc :/web && git commit -qm more")
		equal(t, s.host("git show --format= --name-only"), "svc/api/file\n")
	})
}
