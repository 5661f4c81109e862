package endtoend

import (
	"bufio"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/run/internal/testenv"
)

const callersTrace, callersSpan = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"

func listen(s site) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	s.Cleanup(func() { listener.Close() })
	return listener
}

func closedAddress(s site) string {
	listener := listen(s)
	defer listener.Close()
	return listener.Addr().String()
}

// export runs a task whose spans go to the Collector's own receiver, and returns what that understood.
func export(t *testing.T, protocol string, env ...string) (exports []string) {
	testenv.Need(t, "errand-test-collector")
	s := newSite(t)
	web, grpc := closedAddress(s), closedAddress(s)
	collector := exec.CommandContext(t.Context(), "errand-test-collector", web, grpc)
	collector.Env = []string{}
	input, _ := collector.StdinPipe()
	output, _ := collector.StdoutPipe()
	s.must(collector.Start())
	lines := bufio.NewScanner(output)
	if lines.Buffer(nil, 1<<20); !lines.Scan() {
		t.Fatal("the collector did not start")
	}
	model := s.model(scripted.Play(scripted.Reply{Status: 529}, bash("echo PRIVATE $OTEL_EXPORTER_OTLP_HEADERS; touch done"), scripted.Reply{Text: "PRIVATE answer collectorsecret"}))
	c := s.errand(model, "--setup", "echo PRIVATE", "--verify", "test -e done # PRIVATE", "PRIVATE prompt "+testKey)
	c.Env = slices.Concat(c.Env, []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + map[bool]string{true: grpc, false: web}[protocol == "grpc"], "OTEL_EXPORTER_OTLP_PROTOCOL=" + protocol,
		"OTEL_EXPORTER_OTLP_HEADERS=x-team=collectorsecret", "OTEL_EXPORTER_OTLP_TIMEOUT=30000", "ERRAND_RETRY_DELAY=1ms",
		"TRACEPARENT=00-" + callersTrace + "-" + callersSpan + "-01",
	}, env)
	s.completes(c)
	if requests := model.Requests(); strings.Contains(string(requests[len(requests)-1].Body), "collectorsecret") {
		t.Error("a command saw the collector's headers")
	}
	input.Close()
	for lines.Scan() {
		exports = append(exports, lines.Text())
	}
	s.must(collector.Wait())
	return exports
}

func TestTheOfficialReceiverGetsOneTreeOfSpansWithNoContent(t *testing.T) {
	t.Parallel()
	for protocol, compression := range map[string]string{"http/protobuf": "none", "http/json": "gzip", "grpc": "gzip"} {
		exports := export(t, protocol, "OTEL_EXPORTER_OTLP_COMPRESSION="+compression)
		type span struct{ TraceID, SpanID, ParentSpanID, Name, StartTimeUnixNano, EndTimeUnixNano string }
		var spans []span
		names := map[string]string{callersSpan: "caller"}
		for _, line := range exports {
			var request struct {
				ResourceSpans []struct{ ScopeSpans []struct{ Spans []span } }
			}
			newSite(t).must(json.Unmarshal([]byte(line), &request))
			spans = append(spans, request.ResourceSpans[0].ScopeSpans[0].Spans...)
		}
		for _, s := range spans {
			if names[s.SpanID] = s.Name; s.TraceID != callersTrace || s.StartTimeUnixNano > s.EndTimeUnixNano {
				t.Errorf("%s: %+v", protocol, s)
			}
		}
		var tree []string
		for _, s := range spans {
			tree = append(tree, names[s.ParentSpanID]+" > "+s.Name)
		}
		slices.Sort(tree)
		if want := []string{
			"attempt 1 > chat claude-sonnet-4-5", "attempt 1 > chat claude-sonnet-4-5", "attempt 1 > check", "attempt 1 > execute_tool bash",
			"caller > invoke_agent errand", "invoke_agent errand > attempt 1", "invoke_agent errand > check before", "invoke_agent errand > setup",
		}; !slices.Equal(tree, want) {
			t.Errorf("%s: the spans are %q", protocol, tree)
		}
		all := strings.Join(exports, "")
		for _, wanted := range []string{`output_tokens","value":{"intValue":"40"`, `errand.cost_usd","value":{"doubleValue":0.0`, `"name":"retry"`} {
			if !strings.Contains(all, wanted) || strings.Contains(all, "PRIVATE") {
				t.Fatalf("%s: content was sent, or %s was not: %s", protocol, wanted, all)
			}
		}
	}
}

func TestContentIsSentWhenAskedForAndNothingWhenNotSampled(t *testing.T) {
	t.Parallel()
	all := strings.Join(export(t, "grpc", "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true"), "")
	if !strings.Contains(all, "PRIVATE prompt") || !strings.Contains(all, "PRIVATE answer") || strings.Contains(all, testKey) || strings.Contains(all, "collectorsecret") {
		t.Errorf("the content is missing or holds a key: %s", all)
	}
	for _, off := range []string{"TRACEPARENT=00-" + callersTrace + "-" + callersSpan + "-00", "OTEL_SDK_DISABLED=true"} {
		if exports := export(t, "http/protobuf", off); exports != nil {
			t.Errorf("%s: %s", off, exports)
		}
	}
}

func TestADeadCollectorCostsAWarningAndAFewSeconds(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, address := range []string{"http://" + closedAddress(s), "http://" + listen(s).Addr().String(), "nonsense"} {
		c, began := s.errand(s.model(scripted.Play()), "Say hello."), time.Now()
		c.Env = append(c.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+address)
		if result := s.result(c); result.ExitCode != 0 || len(result.Warnings) != 1 || time.Since(began) > 9*time.Second {
			t.Errorf("%s: exit %d after %s, with %q", address, result.ExitCode, time.Since(began), result.Warnings)
		}
	}
}

func TestTheWrongProtocolGetsAWarningWithTheFix(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	receiver := httptest.NewServer(http.NotFoundHandler())
	defer receiver.Close()
	for _, protocol := range []string{"grpc", "http/protobuf"} {
		c := s.errand(s.model(scripted.Play()), "Say hello.")
		c.Env = append(c.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+receiver.URL, "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol, "OTEL_EXPORTER_OTLP_TIMEOUT=30000")
		if warnings := s.result(c).Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "OTEL_EXPORTER_OTLP_PROTOCOL, now "+protocol) {
			t.Errorf("%s: %q", protocol, warnings)
		}
	}
}
