package sandbox

import (
	"cmp"
	_ "embed"
	"encoding/xml"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/network"
	"github.com/errand/errand/run/workspace/sandbox/supervisor"
)

//go:embed init.gradle
var gradleInit string

// javaEnv says in Java's terms what other programs read from TMPDIR and HTTP_PROXY.
func (b *Sandbox) javaEnv(s *session, temp string) []string {
	var options []string
	if s.level != supervisor.Namespaces && !strings.Contains(temp, `"`) {
		options = append(options, `-Djava.io.tmpdir="`+temp+`"`)
	}
	// Seatbelt's rule for localhost does not match 127.0.0.1 as an IPv6 socket writes it, which is Java's default.
	if s.level == supervisor.Seatbelt && !b.policy.Permissions.AllowNetwork && b.javaProperty("java.net.preferIPv4Stack") == "" {
		options = append(options, "-Djava.net.preferIPv4Stack=true")
	}
	if b.proxied() {
		for _, scheme := range []string{"http", "https"} {
			options = append(options,
				fmt.Sprintf("-D%s.proxyHost=%s -D%[1]s.proxyPort=%[3]d", scheme, network.Proxy().Addr(), network.Proxy().Port()))
		}
		options = append(options, "-Daether.connector.http.useSystemProperties=true")
	}
	if options == nil {
		return nil
	}
	return []string{b.extended("JAVA_TOOL_OPTIONS", options...)}
}

// javaProperty returns a system property that the caller's variables set, or "".
func (b *Sandbox) javaProperty(name string) (value string) {
	env := b.policy.Env
	for option := range strings.FieldsSeq(env.Get("JAVA_TOOL_OPTIONS") + " " + env.Get("MAVEN_OPTS") + " " + env.Get("GRADLE_OPTS")) {
		if rest, found := strings.CutPrefix(option, "-D"+name+"="); found {
			value = rest
		}
	}
	return value
}

// javaHome returns the home folder as Java sees it. It asks the system and not HOME, and in a container the two often differ.
func (b *Sandbox) javaHome() string {
	if home := b.javaProperty("user.home"); home != "" {
		return home
	}
	if account, err := user.Current(); err == nil && files.IsDir(account.HomeDir) {
		return account.HomeDir
	}
	return b.policy.Home
}

func (b *Sandbox) gradleHome() string {
	return cmp.Or(b.policy.Env.Get("GRADLE_USER_HOME"), filepath.Join(b.javaHome(), ".gradle"))
}

// gradleEnv gives Gradle a home of errand's with the user's settings, distributions and dependencies.
func (b *Sandbox) gradleEnv(s *session) []string {
	env, home := b.inCache("GRADLE_USER_HOME=gradle"), b.gradleHome()
	if b.policy.Env.Get("GRADLE_RO_DEP_CACHE") == "" && files.IsDir(filepath.Join(home, "caches/modules-2")) {
		env = append(env, "GRADLE_RO_DEP_CACHE="+filepath.Join(home, "caches"))
	}
	if !b.uses("gradlew", "settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts") {
		return env
	}
	b.mirror(filepath.Join(home, "wrapper/dists"), "gradle/wrapper/dists", func(name string) treatment {
		if strings.HasPrefix(name, "gradle-") && !strings.HasSuffix(name, "-bin") &&
			!strings.HasSuffix(name, "-all") && !strings.Contains(name, ".zip") {
			return whole
		}
		return linkedIf(!strings.HasSuffix(name, ".lck") && !strings.HasSuffix(name, ".part"))
	})
	b.mirror(filepath.Join(home, "jdks"), "gradle/jdks", func(name string) treatment {
		if strings.HasSuffix(name, ".lock") {
			return skipped
		}
		return whole
	})
	// These are written afresh, so that what the user has removed or a command has changed does not last.
	settings := map[string]string{"gradle.properties": "", "init.gradle": "", "init.gradle.kts": ""}
	for _, entry := range files.Entries(filepath.Join(home, "init.d")) {
		settings["init.d/"+entry.Name()] = ""
	}
	opened := map[string]string{}
	for name := range settings {
		if path := files.Real(filepath.Join(home, name)); b.policy.Reopened(path, path) {
			opened[name] = path // A copy would leave its passwords in a cache that other runs read.
		} else if b.policy.Hidden(s.access, path, false) == nil {
			settings[name] = b.masker.Blank(b.policy.LearnSecrets(path))
		}
	}
	settings["init.d/errand-offline.gradle"] = gradleInit
	if !b.policy.Permissions.AllowNetwork { // The user's proxy cannot be reached.
		settings["gradle.properties"] = regexp.MustCompile(`(?m)^\s*systemProp\.https?\.(proxy|nonProxy).*$`).
			ReplaceAllString(settings["gradle.properties"], "")
	}
	b.replaceGradleSettings(settings, opened)
	return env
}

func (b *Sandbox) replaceGradleSettings(settings, links map[string]string) {
	root, err := os.OpenRoot(b.cacheDir())
	if err != nil {
		return
	}
	defer root.Close()
	for _, entry := range files.Entries(filepath.Join(b.cacheDir(), "gradle/init.d")) {
		if name := "init.d/" + entry.Name(); settings[name] == "" {
			settings[name] = ""
		}
	}
	_ = root.MkdirAll("gradle/init.d", 0o700) // Without its settings Gradle says what it lacks.
	for name, text := range settings {
		name = filepath.Join("gradle", name)
		if files.ReadText(filepath.Join(root.Name(), name), maxSettingsBytes) != text {
			_ = root.Remove(name)
			if text != "" {
				_ = files.WriteIn(root, name, []byte(text))
			}
		}
	}
	for name, target := range links {
		_ = root.Symlink(target, filepath.Join("gradle", name))
	}
}

func (b *Sandbox) mavenRepository() string {
	var settings struct {
		Path string `xml:"localRepository"`
	}
	// Maven reports a bad file.
	_ = xml.Unmarshal([]byte(files.ReadText(filepath.Join(b.javaHome(), ".m2/settings.xml"), maxSettingsBytes)), &settings)
	path := cmp.Or(b.javaProperty("maven.repo.local"), strings.TrimSpace(settings.Path), "${user.home}/.m2/repository")
	return b.policy.Abs(strings.ReplaceAll(path, "${user.home}", b.javaHome()))
}

// mavenEnv gives Maven a repository that it can write to, with links to the user's. Even offline it installs modules there,
// and extensions keep their files beside it.
func (b *Sandbox) mavenEnv() []string {
	own := filepath.Join(b.cacheDir(), "maven")
	// Maven's launcher splits its options at spaces.
	if (!b.fetches() && !b.uses("pom.xml")) || files.Within(b.policy.Dir, b.mavenRepository()) || strings.ContainsAny(own, " \t") {
		return nil
	}
	if b.uses("pom.xml") {
		b.mirror(b.mavenRepository(), "maven", func(name string) treatment {
			if name == "maven-metadata-local.xml" { // It was installed here, and may be again.
				return marker
			}
			if name == "_remote.repositories" || strings.HasPrefix(name, "maven-metadata") {
				return copied
			}
			return linkedIf(!strings.HasSuffix(name, ".lastUpdated") && name != "resolver-status.properties" && name != ".locks")
		})
	}
	return []string{
		b.extended("MAVEN_OPTS", "-Dmaven.repo.local="+own, "-Ddevelocity.storage.directory="+own+"-develocity",
			"-Dgradle.enterprise.storage.directory="+own+"-develocity"),
	}
}
