package loadbalancer_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/rollcall/rollcall/registration"
)

func instanceAt(id string, addr net.Addr) registration.Instance {
	tcp := addr.(*net.TCPAddr)
	return registration.Instance{ID: id, Service: service, Host: tcp.IP.String(), Port: tcp.Port}
}

// serve starts a server on loopback, and returns it as an instance.
func serve(t reporter, id string, handler http.HandlerFunc) registration.Instance {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return instanceAt(id, server.Listener.Addr())
}

func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
}

// refusing returns an instance whose port refuses connections. The port stays
// taken, as one end of a connection, so that no other process can get it.
func refusing(t reporter, id string) registration.Instance {
	listener := listen(t)
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return instanceAt(id, conn.LocalAddr())
}

func listen(t reporter) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func request(ctx context.Context, method, url string, body io.Reader) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		panic(err)
	}
	return req
}

// send returns the body of a 200, and an error for anything else.
func send(client *http.Client, req *http.Request) (string, error) {
	res, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err == nil && res.StatusCode != http.StatusOK {
		err = fmt.Errorf("status %d", res.StatusCode)
	}
	return string(body), err
}

func get(client *http.Client, url string) (string, error) {
	return send(client, request(context.Background(), http.MethodGet, url, nil))
}

func mustGet(t reporter, client *http.Client, url string) string {
	t.Helper()
	body, err := get(client, url)
	if err != nil {
		t.Fatal(err)
	}
	return body
}

func eventually(t reporter, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting until " + what)
		}
	}
}
