package nacos_test

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registry"
)

func TestRefusedLogin(t *testing.T) {
	t.Parallel()
	for _, version3 := range []bool{false, true} {
		server, target := startScripted(t, script{login: true, version3: version3})
		s := newScene(t, target)
		says(t, s.open(fmt.Sprintf("nacos://%s?grpc_port=%d", s.Addr, s.grpcPort)).Ping(s.ctx()), "set username and password")

		s.Password = "hunter2"
		client, ctx, began := s.client(), s.ctx(), time.Now()
		var calls sync.WaitGroup
		for range 50 {
			calls.Go(func() {
				if _, err := client.List(ctx, s.service); !errors.Is(err, registry.ErrDenied) || strings.Contains(err.Error(), s.Password) {
					t.Errorf("got %v, want ErrDenied without the password", err)
				}
			})
		}
		calls.Wait()
		if got, most := server.count("login"), 1+int(time.Since(began).Seconds()); got > most {
			t.Errorf("%d logins, want at most %d", got, most)
		}
	}
}

func TestTokenIsRenewedBeforeItExpires(t *testing.T) {
	t.Parallel()
	server, target := startScripted(t, script{login: true, tokenLifetime: 2 * time.Second})
	s := newScene(t, target)
	client := s.client()
	must(t, client.Ping(s.ctx()))
	server.locked(func() { server.login = false }) // So no refusal can prompt the next login.
	eventually(t, func() error {
		must(t, client.Ping(s.ctx()))
		return unless(server.count("login") >= 2, "%d logins", server.count("login"))
	})
}

func TestRotatedPasswordAndRevokedToken(t *testing.T) {
	t.Parallel()
	server, target := startScripted(t, script{login: true})
	s := newScene(t, target)
	file := filepath.Join(t.TempDir(), "password")
	must(t, os.WriteFile(file, []byte("outdated"), 0o600))
	client := s.open(fmt.Sprintf("nacos://%s?grpc_port=%d&username=nacos&password_file=%s", s.Addr, s.grpcPort, url.PathEscape(file)))
	says(t, client.Ping(s.ctx()), "refused the credentials")
	must(t, os.WriteFile(file, []byte(scriptedPassword), 0o600))
	eventually(t, func() error { return client.Ping(s.ctx()) })
	server.locked(func() { clear(server.tokens) })
	eventually(t, func() error { return client.Ping(s.ctx()) })
}

func TestPasswordIsNotSentToAnOpenServer(t *testing.T) {
	t.Parallel()
	server, target := startScripted(t, script{})
	s := newScene(t, target)
	s.Username, s.Password = "nacos", "unneeded"
	s.started(s.instance(1))
	if server.count("login") != 0 {
		t.Error("the client logged in")
	}
}

func TestContextPath(t *testing.T) {
	t.Parallel()
	_, target := startScripted(t, script{login: true, contextPath: "/registry"})
	s := newScene(t, target)
	must(t, s.open(fmt.Sprintf("%s/registry?grpc_port=%d", s.URL(), s.grpcPort)).Ping(s.ctx()))
	_, err := s.client().List(s.ctx(), s.service)
	says(t, err, "context path")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	ca := testserver.NewCA(t)
	own := ca.Issue()
	identity := "tls.cert_file=" + own.CertFile + "&tls.key_file=" + own.KeyFile
	trusting := []string{identity, "tls.ca_file=" + ca.File, "tls.server_name=nacos.test"}

	_, target := startScripted(t, script{login: true, tls: ca.Issue("nacos.test")})
	s := newScene(t, target)
	s.watch(s.started(s.instance(1), trusting...), s.service).sees(s.instance(1))
	_, err := s.client(identity, "tls.ca_file="+testserver.NewCA(t).File, "tls.server_name=nacos.test").List(s.ctx(), s.service)
	says(t, err, "unknown authority")
	_, err = s.client(identity, "tls.ca_file="+ca.File).List(s.ctx(), s.service)
	says(t, err, "certificate for 127.0.0.1")

	_, target = startScripted(t, script{login: true, tls: ca.Issue("nacos.test"), plainHTTP: true})
	s = newScene(t, target)
	_, err = s.client(trusting...).List(s.ctx(), s.service)
	says(t, err, "plain_http")
	must(t, s.client(append(trusting, "plain_http=true")...).Ping(s.ctx()))
}
