package fleet

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

// Idle is a transport that answers 200 and does nothing else.
type Idle struct{}

type emptyBody struct{}

func (emptyBody) Read([]byte) (int, error) { return 0, io.EOF }
func (emptyBody) Close() error             { return nil }

// RoundTrip implements [http.RoundTripper].
func (Idle) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: emptyBody{}}, nil
}

// Do sends a request, as [http.Client.Do] does.
type Do func(*http.Request) (*http.Response, error)

// Get makes a new request, and reads the answer to its end.
func (do Do) Get(ctx context.Context, url string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	return do.Send(req)
}

// Send sends a request, and reads the answer to its end.
func (do Do) Send(req *http.Request) error {
	res, err := do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	return Read(res)
}

// Read reads an answer to its end. Any status but 200 is an error.
func Read(res *http.Response) error {
	if res.StatusCode != http.StatusOK {
		return fmt.Errorf("status %d", res.StatusCode)
	}
	_, err := io.Copy(io.Discard, res.Body)
	return err
}

// Serve starts an HTTP server on loopback that answers "ok", and returns its address.
func Serve(t testing.TB) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}
