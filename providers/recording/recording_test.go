package recording

import (
	"bytes"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/schemas"
)

const sample = `{"errand_recording":1}
{"model":"replay","reasoning":"Hm.","text":"Looking <é>.","calls":[{"name":"read","arguments":{"path":"a"}},{"name":"read","arguments":"{broken"}]}
{"model":"replay","text":"Half","stop":"length"}
`

func TestReplayThenRecordGivesTheSameFile(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	for _, file := range []string{sample, wide, "\ufeff\r\n" + strings.ReplaceAll(sample, "\n", "\r\n\r\n")} {
		replay, err := Replay(strings.NewReader(file))
		if err != nil {
			t.Fatal(err)
		}
		var out bytes.Buffer
		model, shown := NewRecorder(&out).Record(replay), ""
		for range 2 {
			reply, err := model.Generate(t.Context(), &providers.Request{}, func(p providers.Progress) { shown += p.Text })
			if err != nil || *reply.Usage.CostUSD != 0 {
				t.Fatal(reply, err)
			}
			if calls := reply.Message.Of(providers.Call); len(calls) > 0 && calls[0].CallID == calls[1].CallID {
				t.Error("two calls share an id")
			}
		}
		_, err = model.Generate(t.Context(), &providers.Request{}, nil)
		if schemas.AsError(err).Code != "replay_exhausted" || out.String() != sample || shown != "Looking <é>.Half" {
			t.Errorf("got %v, showed %q, wrote %s", err, shown, &out)
		}
	}
}

func TestBadRecordings(t *testing.T) {
	for file, want := range map[string]string{
		"":                       "is empty",
		`{"text":"hi"}`:          "header",
		`{"errand_recording":3}`: "version 3",
		sample + `{"txt":"hi"}`:  `line 4: unknown field "txt"`,
		sample + `{} {}`:         "line 4",
		sample + `{"stop":"no"}`: "stop must be",
	} {
		if _, err := Replay(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
