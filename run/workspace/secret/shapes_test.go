package secret

import (
	"bytes"
	"fmt"
	"go/build"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// These are put together here, so that no scanner takes this file for a leak.
var (
	githubToken = "ghp" + "_madeup0123456789ABCDEFGHIJKLMNOPQRST"
	slackHook   = "https://hooks.slack" + ".com/services/T0MADEUP0/B0MADEUP0/madeup7Kq2madeup7Kq2made"
	privatePEM  = "-----BEGIN OPENSSH PRIVATE" + " KEY-----\nmadeup7Kq2AAAAB3NzaC1yc2EAAAADAQABAAABgQ\nQ2x9madeup7Kq2AAAAB3Nz==\n-----END OPENSSH PRIVATE KEY-----\n"
)

func TestSecretsInsideVariables(t *testing.T) {
	for _, variable := range []string{
		"SSHPASS=madeup7Kq2", "A=Authorization: Bearer madeup7Kq2x", "A=X-Api-Key: madeup7Kq2", "A=host=db user=app password=madeup7Kq2",
		"A=Server=db;Pwd={madeup;7Kq2};Uid=a", "A=jdbc:postgresql://db/app?user=a&password=madeup7Kq2", "A=app:madeup7Kq2@tcp(db:3306)/app",
		"A=jdbc:oracle:thin:app/madeup7Kq2@db:1521:x", "A=redis://:madeup7Kq2@db", "A=https://madeup7Kq2madeup7Kq2ab@example.com/x.git",
		"A=" + slackHook, "A=https://chat.example.com/api/webhooks/123/madeup7Kq2madeup7Kq2ab", "A=-Xmx1g -Ddb.password=madeup7Kq2",
		`A={"auths":{"example.com":{"auth":"madeup7Kq2=="}}}`, "A=--user a --password madeup7Kq2", "A=see " + githubToken,
		"A=AccountName=a;AccountKey=madeup7Kq2==", "A=https://example.com/blob?sv=1&sig=madeup7Kq2", "ENCRYPTION_KEY=madeupword",
	} {
		m := New()
		name, value, _ := strings.Cut(variable, "=")
		if m.AddSetting(name, value); !Variable(name, value) || strings.Contains(m.Mask(variable), "madeup") {
			t.Errorf("%s is withheld: %t, and shows as %s", variable, Variable(name, value), m.Mask(variable))
		}
	}
}

func TestPlainVariablesAreNoSecrets(t *testing.T) {
	for _, variable := range []string{
		"PARTITION_KEY=customer_id", "SORT_KEY=createdAt", "CACHE_KEY=deps-v2", "AUTH_PROVIDER=keystone", "SECRET_NAME=prod-database", "TOKEN_TYPE=refresh_token",
		"A=https://example.com/search?key=title&author=someone", "A=git@example.com:team/repo.git", "A=ssh://git@example.com/x", "A=postgres://app:${PASSWORD}@db/app",
		"PATH=/opt/keys/bin:/usr/passwords:/bin", "A=-Djavax.net.ssl.trustStorePassword=changeit", "A=ann@example.com",
	} {
		m := New()
		name, value, _ := strings.Cut(variable, "=")
		if Variable(name, value) || m.Mask(variable) != variable {
			t.Errorf("%s is taken for a secret", variable)
		}
	}
}

func TestSecretsInTheUsualFiles(t *testing.T) {
	for name, text := range map[string]string{
		".envrc": "export AWS_SECRET_ACCESS_KEY=madeup7Kq2", "prod.env": "DB_PASSWORD='madeup pass'", ".npmrc": "//example.com/:_authToken=madeup7Kq2",
		"deploy_key": privatePEM, "settings.xml": "<server><password>madeup7Kq2</password></server>", ".netrc": "machine a login b password madeup7Kq2",
		"gradle.properties": "nexusPassword=madeup7Kq2", "NuGet.Config": `<add key="ClearTextPassword" value="madeup7Kq2" />`, ".pgpass": "db:5432:*:a:madeup7Kq2",
		"prod.tfvars": `db_password = "madeup7Kq2"`, "secrets.yaml": "  api_token: madeup7Kq2", "master.key": "madeup7Kq2a1b2\n",
		"pip.conf": "index-url = https://a:madeup7Kq2@example.com/simple", "service-account.json": fmt.Sprintf(`{"private_key": %q}`, privatePEM),
	} {
		m := New()
		if m.AddFile(name, text); !UsualFile(name) || strings.Contains(m.Mask(text), "madeup") {
			t.Errorf("%s shows as %s", name, m.Mask(text))
		}
	}
}

func TestOutputGivesSecretsAwayHoweverItIsCut(t *testing.T) {
	lines := []string{"+DB_PASSWORD=madeup7Kq2x\n", `{"t":"` + githubToken + `"}`, " " + slackHook + " ", privatePEM, " postgres://app:madeup7Kq2y@db/app\n"}
	rapid.Check(t, func(t *rapid.T) {
		var out bytes.Buffer
		w := New().DiscoveringWriter(&out)
		for rest := strings.Join(rapid.Permutation(lines).Draw(t, "order"), "\n"); rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "size")
			fmt.Fprint(w, rest[:n])
			rest = rest[n:]
		}
		if w.Close(); strings.Contains(out.String(), "madeup") || !strings.Contains(out.String(), "@db/app") {
			t.Fatalf("got %s", &out)
		}
	})
}

func TestOrdinaryCodeIsLeftAlone(t *testing.T) {
	const code = `API_KEY=os.environ["KEY1"] SECRET_KEY=settings.SECRET_KEY_V2 DB_PASSWORD=${DB_PASSWORD_2} API_TOKEN=your-token-here
		postgres://user:password@localhost:5432/app AKIAIOSFODNN7EXAMPLE self.session_manager.get_token_v2(user_id)
		https://example.com/team/hooks/commit/0123456789abcdef0123456789abcdef01234567
		if strings.HasPrefix(text, "-----BEGIN RSA PRIVATE KEY-----") { return parsePrivateKeyFromText(text) }`
	m := New()
	if m.Discover(code); m.Mask(code) != code {
		t.Errorf("got %s", m.Mask(code))
	}
	m.Disclose(`{"content": "token = '` + githubToken + `'"}`)
	if m.Discover(githubToken + " " + slackHook); m.Mask(githubToken) != githubToken || m.Mask(slackHook) == slackHook || m.Known([]byte(slackHook)) != nil {
		t.Errorf("got %s", m.Mask(githubToken+" "+slackHook))
	}
}

func TestAPasswordThatNamesAFolder(t *testing.T) {
	m := New()
	m.SetPublic(func(word string) bool { return word == "shopfront" })
	m.AddSetting("DB_PASSWORD", "shopfront")
	const text = "import shopfront # shopfront/db.py\nDB_PASSWORD=shopfront postgres://a:shopfront@db"
	masked := m.Mask(text)
	if masked != "import shopfront # shopfront/db.py\nDB_PASSWORD=[masked:DB_PASSWORD] postgres://a:[masked:DB_PASSWORD]@db" || m.Restore(masked, []byte(text)) != text {
		t.Errorf("got %s", masked)
	}
}

func FuzzShapes(f *testing.F) {
	f.Add("a://b:c@d?password=e1 " + privatePEM)
	f.Fuzz(func(t *testing.T, text string) {
		m := New()
		m.AddFile(".envrc", text)
		m.Discover(text + "\n-----END " + githubToken)
		if strings.Contains(m.Mask(githubToken), githubToken) {
			t.Error("what came before hid a token")
		}
	})
}

// BenchmarkDiscover reads Go's own source, and reports how many values it takes for secrets.
func BenchmarkDiscover(b *testing.B) {
	names, _ := filepath.Glob(filepath.Join(build.Default.GOROOT, "src", "[d-z]*", "*", "*.go"))
	var text strings.Builder
	for _, name := range names {
		data, _ := os.ReadFile(name)
		text.Write(data)
	}
	b.SetBytes(int64(text.Len()))
	for b.Loop() {
		m := New()
		m.Discover(text.String())
		b.ReportMetric(float64(len(m.entries)), "values")
	}
}

func TestRandomValuesInSettingsFilesAreDiscovered(t *testing.T) {
	const value = "Xk81Hd72kXz9Qw4Lm7Tb"
	for line, hidden := range map[string]bool{
		"  password: " + value: true, "spring.datasource.password=" + value: true, `"clientSecret": "` + value + `",`: true, "api_key = '" + value + "'": true,
		"key: " + value: false, "commit = " + value: false, "password: settings." + value: false,
	} {
		var shown strings.Builder
		writer := New().DiscoveringWriter(&shown)
		for piece := range strings.SplitAfterSeq(line+"\n", ": ") {
			_, _ = writer.Write([]byte(piece))
		}
		if err := writer.Close(); err != nil || strings.Contains(shown.String(), value) == hidden {
			t.Errorf("%q became %q", line, shown.String())
		}
	}
}

func TestEachValueOfTheCollectorsHeadersIsMasked(t *testing.T) {
	const list = "x-team=madeup81Hd72, x-other=madeup%2F93Kq,Authorization=Api-Token%20madeup55Zt,x-login=Basic%20dXNlcjptYWRldXA3N1B3"
	for _, name := range []string{"OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"} {
		for _, add := range []func(*Masker, string, string){(*Masker).AddNamed, (*Masker).AddSetting} {
			m := New()
			add(m, name, list)
			got := m.Mask("x-team madeup81Hd72 madeup%2F93Kq madeup/93Kq madeup55Zt dXNlcjptYWRldXA3N1B3 madeup77Pw")
			if strings.Contains(got, "madeup") || strings.Contains(got, "dXNl") || !strings.HasPrefix(got, "x-team ") {
				t.Errorf("%s: %s", name, got)
			}
		}
	}
}
