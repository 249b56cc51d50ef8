package loadbalancer_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func serveTLS(t *testing.T, id string, settings *tls.Config, handler http.HandlerFunc) registration.Instance {
	server := httptest.NewUnstartedServer(handler)
	server.TLS, server.EnableHTTP2, server.Config.ErrorLog = settings, true, log.New(io.Discard, "", 0)
	settings.NextProtos = []string{"h2", "http/1.1"}
	server.StartTLS()
	t.Cleanup(server.Close)
	instance := instanceAt(id, server.Listener.Addr())
	instance.Secure = true
	return instance
}

func saysProtocol(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Proto) }

func TestTLSNames(t *testing.T) {
	ca := testserver.NewCA(t)
	for _, c := range []struct {
		certified string
		settings  registry.TLS
		want      string
	}{
		{"127.0.0.1", registry.TLS{CAFile: ca.File}, "HTTP/2.0"},
		{"inventory", registry.TLS{CAFile: ca.File, ServerName: "inventory"}, "HTTP/2.0"},
		{"billing", registry.TLS{CAFile: ca.File, ServerName: "inventory"}, "valid for billing, not inventory"},
		{"billing", registry.TLS{CAFile: ca.File}, "TLS handshake with 127.0.0.1"},
		{"127.0.0.1", registry.TLS{}, "unknown authority"},
	} {
		f := startWith(t, loadbalancer.Settings{TLS: c.settings}, serveTLS(t, "a", ca.Issue(c.certified).Config(), saysProtocol))
		if body, err := get(f.Client(), "http://inventory/"); !strings.Contains(fmt.Sprint(body, err), c.want) {
			t.Errorf("%+v: got %q, error %v", c, body, err)
		}
	}
}

func TestHTTPSNeverGoesToAPlainInstance(t *testing.T) {
	ca := testserver.NewCA(t)
	settings, plain := loadbalancer.Settings{TLS: registry.TLS{CAFile: ca.File}}, serve(t, "a", says("plain"))
	client := startWith(t, settings, plain, serveTLS(t, "b", ca.Issue("127.0.0.1").Config(), says("secure"))).Client()
	for range 4 {
		if got := mustGet(t, client, "https://inventory/"); got != "secure" {
			t.Errorf("got %s", got)
		}
	}
	if _, err := get(startWith(t, settings, plain).Client(), "https://inventory/"); !errors.Is(err, loadbalancer.ErrNoInstances) {
		t.Errorf("error = %v", err)
	}
}

func TestCertificatesRotate(t *testing.T) {
	old, fresh := testserver.NewCA(t).Issue("127.0.0.1"), testserver.NewCA(t).Issue("127.0.0.1")
	demanding := fresh.Config()
	demanding.ClientAuth = tls.RequireAndVerifyClientCert
	client := startWith(t, loadbalancer.Settings{TLS: registry.TLS{CAFile: old.CAFile, CertFile: old.CertFile, KeyFile: old.KeyFile}},
		serveTLS(t, "a", demanding, says("ok"))).Client()
	if _, err := get(client, "https://inventory/"); err == nil {
		t.Fatal("the old files were good enough")
	}
	if err := errors.Join(os.Rename(fresh.CAFile, old.CAFile), os.Rename(fresh.CertFile, old.CertFile), os.Rename(fresh.KeyFile, old.KeyFile)); err != nil {
		t.Fatal(err)
	}
	mustGet(t, client, "https://inventory/")
}
