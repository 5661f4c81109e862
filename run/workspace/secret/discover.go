package secret

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strings"
)

// maxKeyBytes is above the size of any private key, with a tool's prefix before each line.
const maxKeyBytes = 16 << 10

// Discover records the secrets that text gives away by their shape: well-known tokens, private keys, passwords
// in URLs, and lines as a .env file has them. It is for what a tool is about to show, such as a file or git's history.
func (m *Masker) Discover(text string) {
	if m != nil {
		candidates(text, func(name, value string) { m.add(name, value, true) })
	}
}

// Disclose notes that the model itself wrote the strings in a call's JSON arguments. A made-up token among them
// is then not taken for a secret when it comes back in a file or in output. What is already known stays masked.
func (m *Masker) Disclose(arguments string) {
	if m == nil {
		return
	}
	decoder := json.NewDecoder(strings.NewReader(arguments))
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		text, _ := token.(string)
		candidates(text, func(_, value string) {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.disclosed[value] = true
		})
	}
}

func isGap(c byte) bool { return c <= ' ' || c > '~' }

func candidates(text string, found func(name, value string)) {
	privateKeys(text, found)
	// No word that is shorter than a token matters, so most bytes are never looked at.
	for start, end := 0, minToken-1; end < len(text); start, end = end+1, end+minToken {
		at := end
		for at >= start && !isGap(text[at]) {
			at--
		}
		if at >= start {
			end = at
			continue
		}
		for end < len(text) && !isGap(text[end]) {
			end++
		}
		candidatesInWord(text[start:end], found)
		setting(text[max(0, start-maxNameBytes):start], text[start:end], found)
	}
}

// maxNameBytes is longer than the name of a setting with the sign after it.
const maxNameBytes = 100

// setting finds a random value under a name such as password, in the forms of YAML, JSON, TOML, INI and properties files.
// before is the text that comes before word. A name such as key is too common in such files to count.
func setting(before, word string, found func(name, value string)) {
	name, value, joined := strings.Cut(word, "=")
	before = strings.TrimRight(before, " \t")
	if strings.HasSuffix(before, ":") || strings.HasSuffix(before, "=") {
		name, value = strings.TrimRight(before, ":= \t\"'"), word
	} else if !joined {
		return
	}
	name = strings.ToUpper(name[len(strings.TrimRight(name, upper+lower+digits+"_-")):])
	letters := strings.ReplaceAll(strings.ReplaceAll(name, "_", ""), "-", "")
	named := slices.ContainsFunc([]string{
		"PASSWORD", "PASSWD", "PASSPHRASE", "SECRET", "TOKEN", "APIKEY", "ACCESSKEY", "SECRETKEY", "SECRETKEYBASE",
	}, func(ending string) bool {
		return strings.HasSuffix(letters, ending)
	})
	value = strings.Trim(value, `"',;`)
	if named && !reference(value) && !strings.ContainsAny(value, "()[]{}.") && random(value) {
		found(strings.ReplaceAll(name, "-", "_"), value)
	}
}

// candidatesInWord takes only values that look random, because source code and manuals are full of examples.
func candidatesInWord(word string, found func(name, value string)) {
	tokens(word, found)
	ifRandom := func(name, value string) {
		if random(value) {
			found(name, value)
		}
	}
	if strings.Contains(word, "://") && len(word) <= maxToken {
		urlSecrets(word, ifRandom)
		if strings.Contains(word, "=") {
			namedValues(word, ifRandom)
		}
	}
	before, value, assigned := strings.Cut(word, "=")
	if !assigned {
		return
	}
	name := before[len(strings.TrimRight(before, upper+digits+"_")):] // A diff or grep puts something before it.
	if strings.HasSuffix(before, ":_authToken") {
		name = "_authToken"
	}
	value = strings.Trim(value, `"',;`)
	if len(name) > 2 && secretUnder(name, value) && !reference(value) && !strings.ContainsAny(value, "()[]{}") {
		ifRandom(name, value)
	}
}

// DiscoveringWriter is Writer for a stream that may give secrets away, as Discover finds them.
// It also holds back an unfinished word or private key.
func (m *Masker) DiscoveringWriter(w io.Writer) io.WriteCloser {
	return &discoverer{masker: m, to: m.Writer(w)}
}

type discoverer struct {
	masker *Masker
	to     io.WriteCloser
	held   []byte
}

func (d *discoverer) Write(p []byte) (int, error) {
	d.held = append(d.held, p...)
	cut := len(d.held)
	for cut > 0 && !isGap(d.held[cut-1]) && len(d.held)-cut < maxToken {
		cut--
	}
	// The name of a setting is held back with the value that is yet to come.
	if named := bytes.TrimRight(d.held[:cut], " \t"); bytes.HasSuffix(named, []byte(":")) || bytes.HasSuffix(named, []byte("=")) {
		name := bytes.TrimRight(named, ":= \t")
		if start := bytes.LastIndexAny(name, " \t\n") + 1; len(named)-start < maxNameBytes {
			cut = start
		}
	}
	tail := max(0, cut-maxKeyBytes)
	begin := bytes.LastIndex(d.held[tail:cut], []byte("-----BEGIN"))
	if begin >= 0 && !bytes.Contains(d.held[tail+begin:cut], []byte("-----END")) {
		cut = tail + begin
	}
	if len(d.held)-cut == maxToken { // The cut may fall inside a token.
		d.masker.Discover(string(d.held))
	}
	return len(p), d.pass(cut)
}

func (d *discoverer) pass(cut int) error {
	d.masker.Discover(string(d.held[:cut]))
	_, err := d.to.Write(d.held[:cut])
	d.held = append(d.held[:0], d.held[cut:]...)
	return err
}

func (d *discoverer) Close() error {
	if err := d.pass(len(d.held)); err != nil {
		return err
	}
	return d.to.Close()
}
