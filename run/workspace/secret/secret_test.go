package secret

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"
)

// A small alphabet makes values overlap and repeat.
func TestStreamsMaskLikeWholeTexts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, values := New(), rapid.SliceOfN(rapid.StringMatching("[01]{8,12}"), 1, 4).Draw(t, "values")
		m.Add(values...)
		text := strings.Join(rapid.SliceOf(rapid.OneOf(rapid.SampledFrom(values), rapid.StringMatching("[01x]{0,9}"))).Draw(t, "parts"), "")
		var streamed bytes.Buffer
		w := m.Writer(&streamed)
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "size")
			fmt.Fprint(w, rest[:n])
			rest = rest[n:]
		}
		w.Close()
		if streamed.String() != m.Mask(text) {
			t.Fatalf("streamed %q, whole %q", streamed.String(), m.Mask(text))
		}
		for _, value := range values {
			if strings.Contains(streamed.String(), value) {
				t.Fatalf("%q is in %q", value, streamed.String())
			}
		}
	})
}

func TestWriterHoldsBackOnlyWhatCouldBeASecret(t *testing.T) {
	m := New()
	m.Add("token-0123456789")
	var out bytes.Buffer
	fmt.Fprint(m.Writer(&out), "the token-01")
	if out.String() != "the " {
		t.Errorf("got %q", out.String())
	}
}

func TestRestoreBringsBackOnlyTheFilesOwnValues(t *testing.T) {
	m := New()
	m.AddNamed("KEY", "first-value-1")
	m.AddNamed("KEY", "second-value-2")
	m.AddNamed("OTHER", "third-value-3")
	original := "a=first-value-1 b=second-value-2"
	if got := m.Restore(m.Mask(original+" c=third-value-3"), []byte(original)); got != original+" c=[masked:OTHER]" {
		t.Errorf("got %q", got)
	}
}

func TestMaskJSON(t *testing.T) {
	m := New()
	m.AddNamed("KEY", `a<b"c\d-é-123`)
	m.AddNamed("PIN", "123456789")
	got := m.MaskJSON([]byte(`{"a": "x a\u003cb\"c\\d-\u00e9-123", "n": 123456789, "123456789": "\u00e9\\"}`))
	if want := `{"a": "x [masked:KEY]", "n": 123456789, "[masked:PIN]": "\u00e9\\"}`; string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestEnvFiles(t *testing.T) {
	const file = `export API_KEY=abc123def # note
broken line
DB_PASSWORD = "with \"quotes\" 1"
SINGLE_TOKEN='single$quoted'
UNLABELLED=k3Jx9-q2Lm8Zr4Tb
DATABASE_URL=postgres://app:s3cret-pass@db:5432/app
# OLD_TOKEN=retired-123
CERT="-----BEGIN PRIVATE KEY-----
bGluZSBvbmUgb2YgdGhlIGtleQ
-----END PRIVATE KEY-----"
AWS_SECRET=/JalrXUtnFEMI/K7MDENG/bPxRfiCY
SHORT_PASSWORD=hunter2
WORD_SECRET=supersecret
REDIS_AUTH=summer-rain-42
PORT=8080
ACCEPT=application/json
TOKEN_URL=https://login.example.com/oauth/token
MAIL_FROM_ADDRESS="hello@example.com"
S3_BUCKET=acme-uploads-production
QUEUE=orders-high-priority
LOCALES=en_US.UTF-8,de_DE.UTF-8
DATE_FORMAT=%Y-%m-%dT%H:%M:%S
USER_AGENT=ShopBot/2.1.0
INSTANCE=m5.2xlarge-us-east-1
HANDLER=com.example.shop.OrderEventHandler
DOCS_URL=https://docs.example.com/guides/2024/getting-started-with-orders
FEATURE=notifications
DEBUG=true
NODE_ENV=production
APP_NAME=my-application-name
POSTGRES_PASSWORD=postgres
API_URL=https://api.example.com/v1
KEY_FILE=/etc/app/key.pem
GREETING="hello there, world"
`
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(file)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, data := range []string{file, "\uFEFF" + strings.ReplaceAll(file, "\n", "\r\n"), string(wide)} {
		m := New()
		m.AddEnvFile([]byte(data))
		for _, value := range []string{"abc123def", `with \"quotes\" 1`, `with "quotes" 1`, "single$quoted", "k3Jx9-q2Lm8Zr4Tb",
			"summer-rain-42", "s3cret-pass", "hunter2", "supersecret", "retired-123", "bGluZSBvbmUgb2YgdGhlIGtleQ", "/JalrXUtnFEMI/K7MDENG/bPxRfiCY"} {
			if got := m.Mask(value); !strings.HasPrefix(got, "[masked:") || !strings.HasSuffix(got, "]") {
				t.Errorf("%q became %q", value, got)
			}
		}
		if _, ordinary, _ := strings.Cut(file, "PORT="); m.Mask(ordinary) != ordinary {
			t.Errorf("masked too much:\n%s", m.Mask(ordinary))
		}
	}
}

func TestNamed(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "OPENAI_API_KEY GH_TOKEN npm_config__authToken PGPASSWORD MYSQL_PWD AWS_SECRET_ACCESS_KEY SENTRY_DSN",
		false: "PATH PWD OLDPWD KEYBOARD GIT_AUTHOR_NAME GIT_CONFIG_KEY_0 TOKENIZERS_PARALLELISM MAX_TOKENS",
	} {
		for name := range strings.FieldsSeq(names) {
			if Named(name) != want {
				t.Errorf("Named(%s) is %v", name, !want)
			}
		}
	}
}

func FuzzMasking(f *testing.F) {
	f.Add([]byte("KEY=\"abcdefgh-1\nB='"), []byte(`{"a":"abcdefgh-1\n"}`))
	f.Fuzz(func(t *testing.T, file, document []byte) {
		m := New()
		m.AddEnvFile(file)
		if masked := m.MaskJSON(document); json.Valid(document) && !json.Valid(masked) {
			t.Errorf("%s became %s", document, masked)
		}
	})
}

func BenchmarkWriter(b *testing.B) {
	m := New()
	for i := range 100 {
		m.Add(fmt.Sprintf("sk-%d-0123456789abcdefghij", i*7919))
	}
	chunk, w := bytes.Repeat([]byte("a line of build output\n"), 2800), m.Writer(io.Discard)
	b.SetBytes(int64(len(chunk)))
	for b.Loop() {
		_, _ = w.Write(chunk)
	}
}
