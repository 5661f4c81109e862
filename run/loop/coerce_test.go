package loop

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/errand/errand/providers"
)

func typedTool() *Tool {
	return &Tool{Tool: providers.Tool{Name: "t", Schema: json.RawMessage(`{"type":"object","properties":{"text":{"type":"string"},"count":{"type":"integer"},
		"flag":{"type":"boolean"},"counts":{"type":"array","items":{"type":"integer"}},"words":{"type":"array","items":{"type":"string"}},"free":{},
		"maybe":{"anyOf":[{"type":"number"},{"type":"null"}]},"inner":{"type":"object","properties":{"flag":{"type":"boolean"}}}}}`)}}
}

func TestArgumentsWithOneClearMeaningAreTaken(t *testing.T) {
	for given, want := range map[string]string{
		`{"count":" 2 "}`: `{"count":2}`, `{"count":2.0}`: `{"count":2}`, `{"count":"1e3"}`: `{"count":1000}`, `{"flag":"True"}`: `{"flag":true}`,
		`{"counts":"[1, \"2\"]"}`: `{"counts":[1,2]}`, `{"words":"one word"}`: `{"words":["one word"]}`, `{"words":["-n",5]}`: `{"words":["-n","5"]}`,
		`{"maybe":"0.5"}`: `{"maybe":0.5}`, `{"inner":"{\"flag\":\"false\"}"}`: `{"inner":{"flag":false}}`, `"{\"count\":1}"`: `{"count":1}`,
		`{"text":"[1]", "free":"2"}`: `{"text":"[1]", "free":"2"}`,
		`{"count":"2.5"}`:            "", `{"count":"two"}`: "", `{"flag":"yes"}`: "", `{"flag":1}`: "", `{"words":"[\"a\","}`: "", `{"text":{"a":1}}`: "", `{"count":""}`: "",
	} {
		var got json.RawMessage
		if err := typedTool().decode(given, &got); string(got) != want {
			t.Errorf("%s: got %s and %v, want %s", given, got, err, want)
		}
	}
}

func TestQuotingAValueChangesNothing(t *testing.T) {
	type arguments struct {
		Text   string
		Count  int
		Flag   bool
		Counts []int
	}
	tool := typedTool()
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Make[arguments]().Draw(t, "arguments")
		want.Counts = append(want.Counts, 1)
		counts, _ := json.Marshal(want.Counts)
		quoted, _ := json.Marshal(map[string]string{"text": want.Text, "count": fmt.Sprint(want.Count), "flag": fmt.Sprint(want.Flag), "counts": string(counts)})
		var got arguments
		if err := tool.decode(string(quoted), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s: got %+v and %v", quoted, got, err)
		}
	})
}
