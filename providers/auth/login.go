package auth

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/oauth2"

	"github.com/errand/errand/schemas"
)

const loginWait = 5 * time.Minute

// Login signs in by OAuth with PKCE, and stores the tokens. It writes an address to options.Out, and
// waits for the browser to come back or for a line on options.In, which it may go on reading.
func Login(ctx context.Context, provider string, options Options) error {
	f, err := flowOf(provider, &options)
	if err != nil {
		return err
	}
	if f.provider == Anthropic && f.clientID == "" {
		return schemas.Setup("auth",
			"Anthropic's terms do not let other tools sign in with a Claude subscription, so errand has no client ID for it").
			Fix("use ANTHROPIC_API_KEY or Vertex AI; if Anthropic has issued you a client ID of your own, set %s", f.variable("CLIENT_ID"))
	}
	state, nonce, verifier := rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	parameters, err := f.introduce(ctx, options.ConfigDir, nonce)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, loginWait, f.loginFailed("nobody signed in within %s", loginWait))
	defer cancel()
	answers := make(chan url.Values, 2)
	listening, err := f.listen(ctx, state, answers)
	if err != nil {
		return err
	}
	config := oauth2.Config{
		ClientID: f.clientID, Endpoint: oauth2.Endpoint{AuthURL: f.authURL}, RedirectURL: f.redirect, Scopes: strings.Fields(f.scopes),
	}
	f.instruct(cmp.Or(options.Out, io.Discard), config.AuthCodeURL(state, append(parameters, oauth2.S256ChallengeOption(verifier))...))
	go func() {
		if answer := pasted(options.In, state); answer != nil || !listening {
			answers <- answer
		}
	}()
	var answer url.Values
	select {
	case answer = <-answers:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	grant, err := f.grant(answer, state, verifier)
	if err != nil {
		return err
	}
	signedIn, echoed, err := f.exchange(ctx, grant)
	if err != nil {
		return err
	}
	if echoed != "" && echoed != nonce {
		return f.loginFailed("the identity that came back belongs to another attempt")
	}
	return update(ctx, options.ConfigDir, func(s *store) error {
		s.Accounts[f.provider] = signedIn
		return nil
	})
}

func (f *flow) loginFailed(format string, args ...any) error {
	return schemas.Setup("auth", "the sign-in failed: "+format, args...).Fix("try errand account login %s again", f.provider)
}

// introduce returns the parameters by which errand names itself, and chooses the client id.
func (f *flow) introduce(ctx context.Context, dir, nonce string) (parameters []oauth2.AuthCodeOption, err error) {
	add := func(key, value string) { parameters = append(parameters, oauth2.SetAuthURLParam(key, value)) }
	err = update(ctx, dir, func(s *store) error {
		if f.provider == Anthropic {
			add("code", "true")
			return nil
		}
		if s.HostID == "" {
			s.HostID = uuid.New().URN()
		}
		if known := s.Accounts[OpenAI]; known != nil {
			f.clientID = cmp.Or(f.clientID, known.ClientID)
		}
		f.clientID = cmp.Or(f.clientID, registeringClient)
		if f.clientID == registeringClient {
			add("agent_name_hint", "errand")
		}
		add("ext_agent_host_id", s.HostID)
		add("resource", openAIResource)
		add("nonce", nonce)
		return nil
	})
	return parameters, err
}

func (f *flow) instruct(out io.Writer, address string) {
	if f.provider == OpenAI {
		fmt.Fprintf(out,
			"Continue with ChatGPT:\n\n%s\n\nIf your browser is on another machine, paste here the address that it ends on.\n", address)
	} else {
		fmt.Fprintf(out, "Open this address and sign in:\n\n%s\n\nThen paste here the code that it shows.\n", address)
	}
}

// listen serves the redirect until ctx ends, if it is on loopback. Port 0 becomes a free one.
func (f *flow) listen(ctx context.Context, state string, answers chan<- url.Values) (bool, error) {
	redirect, err := url.Parse(f.redirect)
	if err != nil {
		return false, schemas.Setup("bad_config", "%s is not a URL", f.variable("REDIRECT_URI")).Fix("correct or unset it")
	}
	if host := redirect.Hostname(); redirect.Scheme != "http" || host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return false, nil
	}
	listener, err := net.Listen("tcp", redirect.Host)
	if err != nil {
		return false, schemas.Setup("auth", "cannot wait for the browser: %v", err).
			Fix("free the port, or name another in %s", f.variable("REDIRECT_URI"))
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	redirect.Host = net.JoinHostPort(redirect.Hostname(), port)
	f.redirect = redirect.String()
	server := &http.Server{ReadHeaderTimeout: tokenTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != state { // Any page can send the browser here, and must not end the wait.
			http.Error(w, "This is not the sign-in that errand is waiting for.", http.StatusBadRequest)
			return
		}
		const page = "You can close this tab and go back to errand.\n"
		w.Header().Set("Content-Length", fmt.Sprint(len(page)))
		fmt.Fprint(w, page)
		_ = http.NewResponseController(w).Flush() // The page must go out before the login ends and closes the server.
		select {
		case answers <- r.URL.Query():
		default:
		}
	})}
	go func() { _ = server.Serve(listener) }() // Serve returns when the server is closed.
	context.AfterFunc(ctx, func() { server.Close() })
	return true, nil
}

// pasted reads the redirect's address, CODE#STATE or a bare code. It returns nil at the end of input.
func pasted(in io.Reader, state string) url.Values {
	if in == nil {
		return nil
	}
	for lines := bufio.NewScanner(in); lines.Scan(); {
		line := strings.TrimSpace(lines.Text())
		if address, err := url.Parse(line); err == nil && address.RawQuery != "" {
			return address.Query()
		}
		if code, given, _ := strings.Cut(line, "#"); line != "" {
			return url.Values{"code": {code}, "state": {cmp.Or(given, state)}}
		}
	}
	return nil
}

func (f *flow) grant(answer url.Values, state, verifier string) (map[string]string, error) {
	switch {
	case answer.Get("error") != "":
		return nil, f.loginFailed("%s", strings.TrimSpace(answer.Get("error")+" "+answer.Get("error_description")))
	case answer.Get("code") == "":
		return nil, f.loginFailed("no code was given")
	case answer.Get("state") != state:
		return nil, f.loginFailed("the code belongs to another attempt: its state differs")
	}
	grant := map[string]string{"grant_type": "authorization_code", "code": answer.Get("code"), "code_verifier": verifier,
		"redirect_uri": f.redirect, "client_id": f.clientID}
	if f.clientID == registeringClient {
		grant["client_id"] = answer.Get("client_id")
		if grant["client_id"] == "" {
			return nil, f.loginFailed("no client ID came back; paste the whole address, not only its code")
		}
	}
	if f.provider == Anthropic {
		grant["state"] = state
	}
	return grant, nil
}
