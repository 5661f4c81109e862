package secret

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// AddEnvFile records the secrets of a .env file. A setting that is the same in one of the project's templates is in plain sight.
func (m *Masker) AddEnvFile(data []byte, templates ...[]byte) {
	published := map[[2]string]bool{}
	for _, template := range templates {
		eachSetting(template, func(name, value string) { published[[2]string{name, value}] = true })
	}
	eachSetting(data, func(name, value string) {
		if !published[[2]string{name, value}] || Shaped(value) {
			m.AddSetting(name, value)
		}
	})
}

// eachSetting reads a .env file. Loaders disagree on escapes and comments, and stop at the first line that they
// dislike, so this takes each value as it is written, since that is what a command would print, and skips nothing.
func eachSetting(data []byte, found func(name, value string)) {
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	for text != "" {
		var line string
		line, text, _ = strings.Cut(text, "\n")
		commented := strings.HasPrefix(strings.TrimSpace(line), "#") // An old key is often kept that way.
		line = strings.TrimLeft(line, "# \t")
		at := strings.IndexAny(line, "=:")
		if at < 0 {
			continue
		}
		name, value := strings.TrimSpace(strings.TrimPrefix(line[:at], "export ")), strings.TrimSpace(line[at+1:])
		if name == "" || value == "" || !only(strings.ToLower(name), lower+digits+"_.-") || commented && !Named(name) && !Shaped(value) {
			continue
		}
		if quote := value[0]; quote == '"' || quote == '\'' || quote == '`' {
			value = value[1:]
			if closing(value, quote) == len(value) && !commented {
				if end := closing(text, quote); end < len(text) {
					value += "\n" + text[:end] // Its lines are read again below, in case the quote was a stray one.
				}
			}
			value = value[:closing(value, quote)]
		} else {
			value, _, _ = strings.Cut(value, " #")
		}
		found(name, value)
		found(name, strings.NewReplacer(`\n`, "\n", `\"`, `"`, `\\`, `\`, `\$`, "$").Replace(value))
	}
}

// closing returns the position of the first quote that is not escaped, or the length of text.
func closing(text string, quote byte) int {
	for i := 0; i < len(text); i++ {
		if text[i] == quote {
			return i
		} else if text[i] == '\\' && quote == '"' {
			i++
		}
	}
	return len(text)
}
