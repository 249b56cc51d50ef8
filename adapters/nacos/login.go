package nacos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/rollcall/rollcall/registry"
)

const (
	loginTimeout = 30 * time.Second
	// loginSpacing is how long a login's outcome stands, however many requests are refused.
	loginSpacing = time.Second
)

var (
	loginEndpoints = [2]endpoint{{http.MethodPost, "/v1/auth/users/login"}, {http.MethodPost, "/v3/auth/user/login"}}
	errLogin       = errors.New("cannot log in")
)

func isLoginFailure(err error) bool { return errors.Is(err, errLogin) }

// account holds the access token. It logs in only once a server asks for that, so
// the same settings work where login is off.
type account struct {
	username string
	password registry.Secret
	web      *web
	running  sync.WaitGroup // logins, each of which ends with its session

	mu      sync.Mutex
	token   string
	renewAt time.Time
	tried   time.Time
	failure error         // of the last login, which leaves the token as it was
	pending chan struct{} // closed when the login under way ends; nil without one
}

// use makes a call with the token, and again with a new one if that is refused.
func (a *account) use(ctx context.Context, s *session, call func(token string) error) error {
	token := a.current(s)
	refused := call(token)
	if !errors.Is(refused, registry.ErrDenied) {
		return refused
	}
	if a.username == "" {
		return fmt.Errorf("%w: the server demands a login, so set username and password", refused)
	}
	fresh, err := a.replace(ctx, s, token)
	if err != nil {
		if ctx.Err() == nil && !errors.Is(err, registry.ErrDenied) {
			s.leaveForAnother(err)
		}
		return fmt.Errorf("%w as %q: %w", errLogin, a.username, err)
	}
	if fresh != token {
		refused = call(fresh)
	}
	if errors.Is(refused, registry.ErrDenied) {
		return fmt.Errorf("%w: user %q is logged in, but may lack the permission", refused, a.username)
	}
	return refused
}

// current returns the token, and has it renewed in the background if it is getting old.
func (a *account) current(s *session) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.token != "" && time.Now().After(a.renewAt) {
		a.start(s)
	}
	return a.token
}

// replace returns the token to use after one was refused: the same, if that has just been issued.
func (a *account) replace(ctx context.Context, s *session, refused string) (string, error) {
	for asked := time.Now(); s.life.Err() == nil; {
		a.mu.Lock()
		if a.token == refused && a.tried.Before(asked) {
			a.start(s)
		}
		token, failure, pending := a.token, a.failure, a.pending
		a.mu.Unlock()
		switch {
		case token != refused:
			return token, nil
		case pending == nil:
			return token, failure
		}
		select {
		case <-pending:
		case <-s.life.Done():
		case <-ctx.Done():
			return "", fmt.Errorf("no answer from %s: %w", s.server.http, ctx.Err())
		}
	}
	return "", context.Cause(s.life)
}

// start begins a login, unless one is under way or has just ended. It outlasts the calls
// that wait for it: a busy server is slow to check passwords, and asking again makes it
// slower. a.mu is held.
func (a *account) start(s *session) {
	// An outcome from before the session says nothing: the server may have restarted.
	if a.pending != nil || time.Since(a.tried) < loginSpacing && a.tried.After(s.began) {
		return
	}
	a.pending = make(chan struct{})
	a.running.Go(func() {
		token, lifetime, err := a.logIn(s.life, s.server)
		a.mu.Lock()
		defer a.mu.Unlock()
		if err == nil {
			a.token, a.renewAt = token, time.Now().Add(lifetime*4/5)
		}
		if err == nil || s.life.Err() == nil {
			a.tried, a.failure = time.Now(), err
		}
		close(a.pending)
		a.pending = nil
	})
}

func (a *account) logIn(ctx context.Context, to server) (token string, lifetime time.Duration, err error) {
	password, err := a.password.Reveal()
	if err != nil {
		return "", 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	body, err := a.web.sendAny(ctx, to, loginEndpoints, url.Values{"username": {a.username}, "password": {password}}, "")
	if err != nil {
		return "", 0, explainLogin(err)
	}
	var answer struct {
		AccessToken string `json:"accessToken"`
		Seconds     int64  `json:"tokenTtl"`
	}
	if json.Unmarshal(body, &answer) != nil || answer.AccessToken == "" {
		return "", 0, fmt.Errorf("the answer of %s holds no token: check path, and that this is not the console's port", to.http)
	}
	return answer.AccessToken, time.Duration(answer.Seconds) * time.Second, nil
}

// explainLogin corrects the status codes that mislead.
func explainLogin(err error) error {
	r := refusalOf(err)
	switch text := strings.ToLower(r.text); {
	case strings.Contains(text, "login_limite_error"):
		return errors.New("r-nacos has had too many logins for this user in the last minute, perhaps with a wrong password")
	case r.code == http.StatusInternalServerError && (strings.Contains(text, "user not found") || strings.Contains(text, "password")):
		return fmt.Errorf("%w: %w", registry.ErrDenied, err) // Nacos 3
	case r.code == http.StatusInternalServerError && strings.Contains(text, "no message available"):
		return fmt.Errorf("%w (Nacos 3 answers a wrong password so; if it is right, read the server's log): %w", registry.ErrDenied, err)
	case r.code == http.StatusNotFound:
		return fmt.Errorf("%w: check that path is the server's context path", err)
	}
	return err
}
