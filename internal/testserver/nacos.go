package testserver

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"testing"
	"time"
)

// nacosGRPCOffset is how far above its HTTP port clients expect Nacos's gRPC port.
const nacosGRPCOffset = 1000

// Nacos starts [AlibabaNacos] if [UsesAlibabaNacos], and otherwise [RNacos],
// so that one test runs on both.
func Nacos(t testing.TB, opts Options) *Server {
	t.Helper()
	if UsesAlibabaNacos() {
		return AlibabaNacos(t, opts)
	}
	return RNacos(t, opts)
}

// UsesAlibabaNacos reports whether ROLLCALL_TEST_NACOS_HOME is set.
func UsesAlibabaNacos() bool { return os.Getenv(nacosHomeVariable) != "" }

// RNacos starts r-nacos, the Nacos server written in Rust. It has no TLS.
func RNacos(t testing.TB, opts Options) *Server {
	t.Helper()
	program := cachedProgram(t, "rnacos", rnacosVersion)
	port := reservePorts(t, 0, nacosGRPCOffset)
	s := newNacosServer(t, opts, port)
	env := []string{
		"RNACOS_SDK_HOST=" + loopback,
		fmt.Sprintf("RNACOS_HTTP_PORT=%d", port),
		"RNACOS_HTTP_CONSOLE_PORT=0", // No console.
		"RNACOS_DATA_DIR=data",
		"RNACOS_HTTP_WORKERS=2",
	}
	if opts.Auth {
		env = append(env,
			"RNACOS_ENABLE_OPEN_API_AUTH=true",
			"RNACOS_INIT_ADMIN_USERNAME="+s.Username,
			"RNACOS_INIT_ADMIN_PASSWORD="+s.Password,
			// Waiting for the user to exist would use up the default of five tries.
			"RNACOS_API_LOGIN_ONE_MINUTE_LIMIT=100000",
		)
	}
	s.Process = Run(t, Command{
		Path: program, Args: opts.Args, Env: append(env, opts.Env...),
		Ready: func(ctx context.Context) error { return s.nacosReady(ctx, port) },
		// A race at its start can panic the thread that keeps its users and members, and a kill can lose them.
		StartOverAfter: 30 * time.Second, Crash: "panicked at",
	})
	return s
}

// nacosToken logs in, and returns a value for the accessToken parameter of the
// HTTP API. It is empty without [Options.Auth].
func (s *Server) nacosToken(ctx context.Context) (string, error) {
	if s.Password == "" {
		return "", nil
	}
	form := url.Values{"username": {s.Username}, "password": {s.Password}}
	answer, err := s.Request(ctx, http.MethodPost, "/nacos/v1/auth/login", form.Encode())
	if err != nil {
		return "", err
	}
	var login struct{ AccessToken string }
	err = json.Unmarshal([]byte(answer), &login)
	return login.AccessToken, err
}

func newNacosServer(t testing.TB, opts Options, port int) *Server {
	t.Helper()
	if opts.TLS {
		t.Fatal("testserver: Options.TLS is not supported for Nacos")
	}
	s := &Server{Scheme: "nacos", Addr: address(port)}
	if opts.Auth {
		s.Username, s.Password = "nacos", password
	}
	return s
}

func (s *Server) nacosReady(ctx context.Context, port int) error {
	token, err := s.nacosToken(ctx)
	if err != nil {
		return err
	}
	query := url.Values{"serviceName": {"testserver"}, "accessToken": {token}}
	if _, err := s.Request(ctx, http.MethodGet, "/nacos/v1/ns/instance/list?"+query.Encode(), ""); err != nil {
		return err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address(port+nacosGRPCOffset))
	if err != nil {
		return err
	}
	return conn.Close()
}
