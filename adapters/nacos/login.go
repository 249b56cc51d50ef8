package nacos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/rollcall/rollcall/registry"
)

const (
	loginTimeout = 3 * time.Second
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
	state    chan login // holds the one value, except while someone works on it
}

// login is the outcome of the last attempt. A failed one keeps the earlier token.
type login struct {
	token   string
	renewAt time.Time
	tried   time.Time
	err     error
}

func newAccount(options Options, web *web) *account {
	a := &account{options.Username, options.Password, web, make(chan login, 1)}
	a.state <- login{}
	return a
}

// use makes a call with the token, and again with a new one if that is refused.
func (a *account) use(ctx context.Context, s *session, call func(token string) error) error {
	current, err := a.loginIf(ctx, s, func(l login) bool { return l.token != "" && time.Now().After(l.renewAt) })
	if err != nil {
		return err
	}
	refused := call(current.token)
	if !errors.Is(refused, registry.ErrDenied) {
		return refused
	}
	if a.username == "" {
		return fmt.Errorf("%w: the server demands a login, so set username and password", refused)
	}
	next, err := a.loginIf(ctx, s, func(l login) bool { return l.token == current.token })
	switch {
	case err != nil:
		return err
	case next.token != current.token:
		refused = call(next.token)
	case next.err != nil:
		if !errors.Is(next.err, registry.ErrDenied) && len(s.dialer.servers) > 1 {
			s.fail(next.err) // Another server's HTTP port may work.
		}
		return next.err
	}
	if errors.Is(refused, registry.ErrDenied) {
		return fmt.Errorf("%w: user %q is logged in, but lacks the permission", refused, a.username)
	}
	return refused
}

// loginIf returns the last login, after a new one if that is due. Its error is the context's.
func (a *account) loginIf(ctx context.Context, s *session, due func(login) bool) (login, error) {
	var l login
	select {
	case l = <-a.state:
		defer func() { a.state <- l }()
	case <-ctx.Done():
		return l, fmt.Errorf("%w: %w", errLogin, ctx.Err())
	}
	// An outcome from before the session says nothing: the server may have restarted.
	if !due(l) || time.Since(l.tried) < loginSpacing && l.tried.After(s.began) {
		return l, nil
	}
	token, lifetime, err := a.logIn(ctx, s.server)
	if err != nil {
		err = fmt.Errorf("%w as %q: %w", errLogin, a.username, err)
		if ctx.Err() != nil {
			return l, err
		}
	} else {
		l.token, l.renewAt = token, time.Now().Add(lifetime*4/5)
	}
	l.tried, l.err = time.Now(), err
	return l, nil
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
	case r.code == http.StatusNotFound:
		return fmt.Errorf("%w: check that path is the server's context path", err)
	}
	return err
}
