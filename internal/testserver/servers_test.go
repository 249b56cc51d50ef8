package testserver

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"
)

func call(t *testing.T, s *Server, method, path, body string) string {
	t.Helper()
	answer, err := s.Request(t.Context(), method, path, body)
	must(t, err)
	return answer
}

func wantRefusal(t *testing.T, s *Server, method, path, body, reason string) {
	t.Helper()
	if _, err := s.Request(t.Context(), method, path, body); err == nil || !strings.Contains(err.Error(), reason) {
		t.Errorf("%s %s: error = %v, want %q", method, path, err, reason)
	}
}

func wantClientCertificateDemanded(t *testing.T, s *Server, path string) {
	t.Helper()
	stranger := *s
	stranger.TLS = NewCA(t).Issue()
	stranger.TLS.root = s.TLS.root
	if _, err := stranger.Request(t.Context(), http.MethodGet, path, ""); err == nil {
		t.Error("a client of another authority was let in")
	}
}

func TestEtcdDemandsCredentialsAfterRestartAndWipe(t *testing.T) {
	t.Parallel()
	s := Etcd(t, Options{Auth: true, TLS: true})
	if want := "etcd://root:" + password + "@" + s.Addr; s.URL() != want {
		t.Errorf("URL = %s, want %s", s.URL(), want)
	}
	wantClientCertificateDemanded(t, s, "/health")
	for _, restart := range []func(){s.Start, s.Wipe} {
		s.Stop()
		restart()
		wantRefusal(t, s, http.MethodPost, "/v3/kv/range", `{"key":"aw=="}`, "permission denied")
		call(t, s, http.MethodPost, "/v3/auth/authenticate", `{"name":"root","password":"`+s.Password+`"}`)
	}
}

func TestEtcdClusterKeepsDataUntilWiped(t *testing.T) {
	t.Parallel()
	c := EtcdCluster(t, Options{})
	stored := func() bool {
		return strings.Contains(call(t, c.Nodes[2], http.MethodPost, "/v3/kv/range", `{"key":"aw=="}`), "dg==")
	}
	call(t, c.Nodes[0], http.MethodPost, "/v3/kv/put", `{"key":"aw==","value":"dg=="}`)
	c.Stop()
	c.Start()
	if !stored() {
		t.Error("a restart lost the key")
	}
	c.Wipe()
	if stored() {
		t.Error("a wipe kept the key")
	}
}

func TestConsulKeepsDataUntilWiped(t *testing.T) {
	t.Parallel()
	s := Consul(t, Options{Auth: true, TLS: true})
	if want := "consul://" + s.Addr + "?token=" + s.Token; s.URL() != want {
		t.Errorf("URL = %s, want %s", s.URL(), want)
	}
	wantClientCertificateDemanded(t, s, "/v1/status/leader")
	call(t, s, http.MethodPut, "/v1/kv/k", "v")
	s.Stop()
	s.Start()
	reader := *s
	reader.Token = s.ConsulToken(`key_prefix "" { policy = "read" }`)
	call(t, &reader, http.MethodGet, "/v1/kv/k", "")
	wantRefusal(t, &reader, http.MethodPut, "/v1/kv/k", "w", "403")
	s.Wipe()
	wantRefusal(t, s, http.MethodGet, "/v1/kv/k", "", "404")
}

func TestConsulNodesShareData(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *Cluster{
		"servers": func(t *testing.T) *Cluster { return ConsulCluster(t, Options{}) },
		"clients": func(t *testing.T) *Cluster { return ConsulAgents(t, Options{Auth: true}, 2) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := start(t)
			call(t, c.Nodes[1], http.MethodPut, "/v1/kv/k", "v")
			if got := call(t, c.Nodes[2], http.MethodGet, "/v1/kv/k?raw", ""); got != "v" {
				t.Errorf("another node read %q, want v", got)
			}
		})
	}
}

func TestNacosDemandsLoginAfterRestartAndWipe(t *testing.T) {
	t.Parallel()
	const list = "/nacos/v1/ns/instance/list?serviceName=a"
	s := Nacos(t, Options{Auth: true})
	for _, restart := range []func(){s.Start, s.Wipe} {
		s.Stop()
		restart()
		wantRefusal(t, s, http.MethodGet, list, "", "403")
		token, err := s.nacosToken(t.Context())
		must(t, err)
		call(t, s, http.MethodGet, list+"&accessToken="+token, "")
	}
}

func TestNacosAnswersThroughProxyUnlessPaused(t *testing.T) {
	t.Parallel()
	const register = "/nacos/v1/ns/instance?serviceName=a&ip=127.0.0.1&port=1"
	s := Nacos(t, Options{})
	proxied := *s
	proxied.Addr = NewNacosProxy(t, s.Addr).Addr
	s.Pause()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := proxied.Request(ctx, http.MethodPost, register, ""); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("while paused: error = %v, want a time-out", err)
	}
	s.Resume()
	call(t, &proxied, http.MethodPost, register, "")
}
