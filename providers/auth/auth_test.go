package auth_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/auth"
	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/schemas"
)

// issuer is a provider's OAuth server. Its first token is about to expire, and each refresh token works once.
type issuer struct {
	*testing.T
	options   auth.Options
	variables map[string]string

	mutex  sync.Mutex
	asked  url.Values
	issued int
	// spent, if set, is called between spending a grant and answering.
	spent func()
}

func newIssuer(t *testing.T) *issuer {
	i := &issuer{T: t, variables: map[string]string{}}
	server := httptest.NewServer(i)
	t.Cleanup(server.Close)
	for _, provider := range []string{"OPENAI", "ANTHROPIC"} {
		i.variables["ERRAND_"+provider+"_AUTH_URL"] = server.URL + "/authorize"
		i.variables["ERRAND_"+provider+"_TOKEN_URL"] = server.URL + "/token"
	}
	i.options = auth.Options{ConfigDir: filepath.Join(t.TempDir(), "new"), BaseURL: server.URL, Getenv: func(name string) string { return i.variables[name] }}
	return i
}

func (i *issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	grant := map[string]string{}
	for _, key := range []string{"code", "code_verifier", "refresh_token", "client_id"} {
		grant[key] = r.PostFormValue(key)
	}
	_ = json.NewDecoder(r.Body).Decode(&grant)
	lifetime := 3600
	switch {
	case r.URL.Path == "/backend-api/wham/usage" && r.Header.Get("Authorization") == "Bearer access-2":
		fmt.Fprint(w, `{"plan_type":"plus","rate_limit":{"primary_window":{"used_percent":25,"limit_window_seconds":18000,"reset_after_seconds":4200}},"credits":{"balance":"5"}}`)
		return
	case grant["client_id"] == "issued" && grant["code"] == "code" && oauth2.S256ChallengeFromVerifier(grant["code_verifier"]) == i.asked.Get("code_challenge"):
		lifetime = 5
	case grant["client_id"] != "issued" || grant["refresh_token"] != fmt.Sprint("refresh-", i.issued):
		http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
		return
	}
	i.issued++
	if i.spent != nil {
		i.spent()
	}
	fmt.Fprintf(w, `{"access_token":"access-%d","refresh_token":"refresh-%[1]d","expires_in":%d}`, i.issued, lifetime)
}

type writerFunc func(text string)

func (f writerFunc) Write(data []byte) (int, error) {
	f(string(data))
	return len(data), nil
}

// login plays the user, who gets the query of the address shown and returns what to paste.
func (i *issuer) login(provider string, user func(url.Values) string) error {
	var pasted strings.Reader
	options := i.options
	options.In, options.Out = &pasted, writerFunc(func(text string) {
		address, _ := url.Parse(strings.Split(text, "\n")[2])
		i.mutex.Lock()
		i.asked = address.Query()
		i.mutex.Unlock()
		pasted.Reset(user(address.Query()))
	})
	return auth.Login(i.Context(), provider, options)
}

func (i *issuer) browser(asked url.Values) string {
	for _, query := range []string{"?state=other&code=wrong", "?code=code&client_id=issued&state=" + asked.Get("state")} {
		response, err := http.Get(asked.Get("redirect_uri") + query)
		i.must(err)
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
	return ""
}

func (i *issuer) must(err error) {
	i.Helper()
	if err != nil {
		i.Fatal(err)
	}
}

func (i *issuer) fails(err error, fragment string) {
	i.Helper()
	if outcome := schemas.AsError(err); outcome == nil || outcome.Status != schemas.SetupError || !strings.Contains(outcome.Message+outcome.Hint, fragment) {
		i.Errorf("got %#v, want a setup error with %q", outcome, fragment)
	}
}

func TestOpenAIAccount(t *testing.T) {
	i := newIssuer(t)
	i.must(i.login("openai", i.browser))
	first := i.asked
	i.must(i.login("OpenAI", func(asked url.Values) string {
		return asked.Get("redirect_uri") + "?code=code&state=" + asked.Get("state")
	}))
	if first.Get("client_id") != "dynamic_agent_client" || first.Get("agent_name_hint") != "errand" ||
		i.asked.Get("client_id") != "issued" || i.asked.Get("ext_agent_host_id") != first.Get("ext_agent_host_id") {
		t.Errorf("asked %v, then %v", first, i.asked)
	}
	info, err := os.Stat(filepath.Join(i.options.ConfigDir, auth.StoreName))
	i.must(err)
	if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the store has mode %s", info.Mode())
	}
	for _, signedIn := range []bool{true, false} {
		accounts, err := auth.Status(i.options)
		i.must(err)
		found, err := auth.Logout(t.Context(), "openai", i.options)
		i.must(err)
		if found != signedIn || (len(accounts) == 1) != signedIn {
			t.Errorf("found %t and %v", found, accounts)
		}
	}
}

func TestUsage(t *testing.T) {
	i := newIssuer(t)
	_, err := auth.Usage(t.Context(), "openai", i.options)
	i.fails(err, "errand account login openai")
	i.must(i.login("openai", i.browser))
	report, err := auth.Usage(t.Context(), "openai", i.options)
	i.must(err)
	want := "ChatGPT account, plan: plus\nusage\n  5h   [#####               ]  25% used, resets in 1h10m\ncredits: 5\n"
	if report.String() != want || !json.Valid(report.Raw) {
		t.Errorf("got\n%s", report)
	}
}

func TestAnthropicNeedsTheUsersOwnClient(t *testing.T) {
	i := newIssuer(t)
	i.fails(i.login("anthropic", nil), "terms")
	i.variables["ERRAND_ANTHROPIC_CLIENT_ID"] = "issued"
	for pasted, want := range map[string]string{"": "no code", "code#other": "state", "wrong": "invalid_grant", "http://x/?error=access_denied": "access_denied"} {
		i.fails(i.login("anthropic", func(url.Values) string { return pasted }), want)
	}
	i.must(i.login("anthropic", func(asked url.Values) string { return "\n code#" + asked.Get("state") + "\r\n" }))
}

func TestParallelRunsRefreshOnce(t *testing.T) {
	for provider, kind := range map[string]string{"openai": "responses", "anthropic": "anthropic"} {
		i := newIssuer(t)
		i.variables["ERRAND_"+strings.ToUpper(provider)+"_CLIENT_ID"] = "issued"
		i.must(i.login(provider, func(url.Values) string { return "code" }))
		server := scripted.Start(scripted.Play())
		defer server.Close()
		var runs sync.WaitGroup
		for range 8 {
			var secrets []string
			model, err := vendors.Open(schemas.Profile{Type: kind, ID: "m", AuthMethod: "oauth", BaseURL: server.URL, MaxOutput: 9},
				vendors.Options{Getenv: i.options.Getenv, ConfigDir: i.options.ConfigDir, OnSecret: func(s string) { secrets = append(secrets, s) }})
			i.must(err)
			runs.Go(func() {
				_, err := model.Generate(t.Context(), &providers.Request{Messages: []*providers.Message{providers.UserText("hi")}}, func(providers.Progress) {})
				if err != nil || !slices.Contains(secrets, "access-2") || !slices.Contains(secrets, "refresh-2") {
					t.Errorf("got %v, and the secrets %v", err, secrets)
				}
			})
		}
		runs.Wait()
		for _, r := range server.Requests() {
			if r.Header.Get("Authorization") != "Bearer access-2" || r.Header.Get("X-Api-Key") != "" || r.JSON()["max_output_tokens"] != nil {
				t.Errorf("sent %v %s", r.Header, r.Body)
			}
		}
	}
}

func TestARefreshOutlivesItsRun(t *testing.T) {
	i := newIssuer(t)
	i.must(i.login("openai", i.browser))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	i.spent = cancel
	for _, ctx := range []context.Context{ctx, t.Context()} {
		source, err := auth.NewSource("openai", i.options)
		i.must(err)
		if token, err := source.Token(ctx); token != "access-2" {
			t.Errorf("got %q and %v", token, err)
		}
	}
}

func TestARefusedTokenIsRenewedOnce(t *testing.T) {
	i := newIssuer(t)
	i.must(i.login("openai", i.browser))
	refused := scripted.Reply{Status: http.StatusUnauthorized}
	server := scripted.Start(scripted.Play(refused, scripted.Reply{Text: "Hello."}, refused, refused))
	defer server.Close()
	model, err := vendors.Open(schemas.Profile{Type: "responses", ID: "m", AuthMethod: "oauth", BaseURL: server.URL},
		vendors.Options{Getenv: i.options.Getenv, ConfigDir: i.options.ConfigDir})
	i.must(err)
	request := &providers.Request{Messages: []*providers.Message{providers.UserText("hi")}}
	_, err = model.Generate(t.Context(), request, func(providers.Progress) {})
	i.must(err)
	_, err = model.Generate(t.Context(), request, func(providers.Progress) {})
	i.fails(err, "errand account login openai")
	if got := server.Requests()[1].Header.Get("Authorization"); got != "Bearer access-3" {
		t.Errorf("the second try had %s", got)
	}
}

func TestABrokenStoreIsNotOverwritten(t *testing.T) {
	for content, want := range map[string]string{"{broken": auth.StoreName, `{"version":9}`: "version 9"} {
		i := newIssuer(t)
		i.options.ConfigDir = t.TempDir()
		path := filepath.Join(i.options.ConfigDir, auth.StoreName)
		i.must(os.WriteFile(path, []byte(content), 0o600))
		i.fails(i.login("openai", i.browser), want)
		if now, _ := os.ReadFile(path); string(now) != content {
			t.Errorf("the store became %s", now)
		}
	}
}

func TestTheFirstReleasesStoreOpens(t *testing.T) {
	renewal := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"access_token": "for %s and %s"}`, r.PostFormValue("client_id"), r.PostFormValue("refresh_token"))
	}))
	defer renewal.Close()
	i := newIssuer(t)
	i.variables["ERRAND_OPENAI_TOKEN_URL"], i.options.ConfigDir = renewal.URL, t.TempDir()
	released, err := os.ReadFile("../../testdata/released/auth.json")
	i.must(err)
	i.must(os.WriteFile(filepath.Join(i.options.ConfigDir, auth.StoreName), released, 0o600))

	accounts, err := auth.Status(i.options)
	if err != nil || len(accounts) != 2 || accounts[1].Email != "someone@example.com" || accounts[1].Expires.Year() != 2126 {
		t.Fatalf("got %+v, %v", accounts, err)
	}
	expectToken := func(provider, want string) *auth.Source {
		t.Helper()
		source, err := auth.NewSource(provider, i.options)
		i.must(err)
		if token, err := source.Token(t.Context()); token != want {
			t.Fatalf("got %q, %v; want %q", token, err, want)
		}
		return source
	}
	source := expectToken(auth.OpenAI, "made-up-access-openai")
	i.must(source.Renew(t.Context(), http.Header{"Authorization": {"Bearer made-up-access-openai"}}))
	expectToken(auth.OpenAI, "for made-up-client-openai and made-up-refresh-openai")
	expectToken(auth.Anthropic, "made-up-access-anthropic")
}
