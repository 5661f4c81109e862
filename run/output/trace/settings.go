package trace

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/schemas"
)

// defaultTimeout is shorter than OpenTelemetry's own, because the result waits for the last export.
const defaultTimeout = 3 * time.Second

// HeaderVariables hold the collector's credentials.
var HeaderVariables = []string{"OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"}

// destination says where spans go, and how.
type destination struct {
	url, protocol, headers, compression       string
	certificate, clientCertificate, clientKey string
	timeout                                   time.Duration
}

// wanted reports whether the variables ask for traces over OTLP.
func wanted(env config.Env) bool {
	if strings.EqualFold(env.Get("OTEL_SDK_DISABLED"), "true") {
		return false
	}
	if exporters := env.Get("OTEL_TRACES_EXPORTER"); exporters != "" {
		return strings.Contains(strings.ToLower(exporters), "otlp")
	}
	return env.Get("OTEL_EXPORTER_OTLP_ENDPOINT")+env.Get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") != ""
}

func readDestination(env config.Env) (destination, error) {
	get := func(name string) string {
		return strings.TrimSpace(cmp.Or(env.Get("OTEL_EXPORTER_OTLP_TRACES_"+name), env.Get("OTEL_EXPORTER_OTLP_"+name)))
	}
	d := destination{
		url: get("ENDPOINT"), protocol: cmp.Or(get("PROTOCOL"), "http/protobuf"), headers: get("HEADERS"), compression: get("COMPRESSION"),
		certificate: get("CERTIFICATE"), clientCertificate: get("CLIENT_CERTIFICATE"), clientKey: get("CLIENT_KEY"), timeout: defaultTimeout,
	}
	if ms, err := strconv.Atoi(get("TIMEOUT")); err == nil && ms > 0 {
		d.timeout = time.Duration(ms) * time.Millisecond
	}
	path := "/v1/traces"
	switch d.protocol {
	case "grpc":
		d.url = cmp.Or(d.url, "http://localhost:4317")
		if !strings.Contains(d.url, "://") {
			scheme := "https://"
			if strings.EqualFold(get("INSECURE"), "true") {
				scheme = "http://"
			}
			d.url = scheme + d.url
		}
		path = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
	case "http/protobuf", "http/json":
		d.url = cmp.Or(d.url, "http://localhost:4318")
		if env.Get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") != "" {
			path = ""
		}
	default:
		return d, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q, and must be http/protobuf, http/json or grpc", d.protocol)
	}
	address, err := url.Parse(d.url)
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return d, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT must be an address that starts with http:// or https://")
	}
	if path != "" {
		d.url = address.JoinPath(path).String()
	}
	return d, nil
}

// pairs reads a list such as "a=1,b=two%20words".
func pairs(list string) map[string]string {
	found := map[string]string{}
	for pair := range strings.SplitSeq(list, ",") {
		name, value, ok := strings.Cut(pair, "=")
		if decoded, err := url.PathUnescape(value); err == nil {
			value = decoded
		}
		name = strings.TrimSpace(name)
		if ok && name != "" {
			found[name] = strings.TrimSpace(value)
		}
	}
	return found
}

func readResource(env config.Env) (resource attributes) {
	values := pairs(env.Get("OTEL_RESOURCE_ATTRIBUTES"))
	values["service.name"] = cmp.Or(env.Get("OTEL_SERVICE_NAME"), values["service.name"], "errand")
	values["service.version"] = cmp.Or(values["service.version"], schemas.Version())
	for _, name := range slices.Sorted(maps.Keys(values)) {
		resource.set(name, values[name])
	}
	return resource
}

// parent is the caller's place in a trace. Without a caller, span is nil and the trace is new.
type parent struct {
	trace, span id
	state       string
	sampled     bool
}

// readParent reads W3C trace context, by whose rules a value that is not valid starts a new trace.
func readParent(env config.Env) parent {
	fields := strings.Split(strings.TrimSpace(env.Get("TRACEPARENT")), "-")
	var parts []id
	for i, size := range []int{1, 16, 8, 1}[:min(4, len(fields))] {
		if part, err := hex.DecodeString(fields[i]); err == nil && len(part) == size && (size == 1 || strings.Trim(fields[i], "0") != "") {
			parts = append(parts, part)
		}
	}
	if len(parts) < 4 || parts[0][0] == 0xff || (parts[0][0] == 0 && len(fields) > 4) {
		return parent{trace: newID(16)}
	}
	return parent{trace: parts[1], span: parts[2], state: env.Get("TRACESTATE"), sampled: parts[3][0]&1 == 1}
}

// keeps applies OTEL_TRACES_SAMPLER.
func (p parent) keeps(env config.Env) bool {
	sampler, followsParent := strings.CutPrefix(cmp.Or(strings.ToLower(env.Get("OTEL_TRACES_SAMPLER")), "parentbased_always_on"),
		"parentbased_")
	if followsParent && p.span != nil {
		return p.sampled
	}
	if ratio, err := strconv.ParseFloat(env.Get("OTEL_TRACES_SAMPLER_ARG"), 64); sampler == "traceidratio" && err == nil {
		return float64(binary.BigEndian.Uint64(p.trace[8:])>>11) < ratio*(1<<53)
	}
	return sampler != "always_off"
}

func newID(size int) id {
	random := make(id, size)
	rand.Read(random)
	return random
}
