//go:build spring

package spring_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

// route is one way to call /work on a service.
type route struct {
	name, url string
	client    *http.Client
}

// send makes a GET, or a POST if there is a body. Any status but 2xx is an error.
func send(ctx context.Context, client *http.Client, url, body string, header http.Header) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header.Set("Content-Type", "text/plain")
	maps.Copy(req.Header, header)
	res, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer res.Body.Close()
	answer, err := io.ReadAll(res.Body)
	if err == nil && res.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, url, res.Status, answer)
	}
	return string(answer), err
}

// call returns the name of the instance that answered.
func (r route) call(ctx context.Context, method string, header http.Header) (string, error) {
	body := ""
	if method == http.MethodPost {
		body = rand.Text()
	}
	answer, err := send(ctx, r.client, r.url, body, header)
	name, echo, found := strings.Cut(answer, ":")
	if err == nil && (!found || echo != body) {
		err = fmt.Errorf("%s %s: got %q for the body %q", method, r.url, answer, body)
	}
	return name, err
}

// shares makes count GETs, none of which may fail, and counts them by who answered.
func (r route) shares(t *testing.T, count int, header http.Header) map[string]int {
	t.Helper()
	shares := map[string]int{}
	for range count {
		name, err := r.call(t.Context(), http.MethodGet, header)
		must(t, err)
		shares[name]++
	}
	return shares
}

// awaitAnswerFrom calls until that instance answers. No call may fail.
func (r route) awaitAnswerFrom(t *testing.T, name string) {
	t.Helper()
	eventually(t, func() error {
		shares := r.shares(t, 5, nil)
		return unless(shares[name] > 0, "%s reaches %v, and not %s", r.name, shares, name)
	})
}

var (
	reads          = []string{http.MethodGet}
	readsAndWrites = []string{http.MethodGet, http.MethodPost}
)

// traffic calls in the background, and fails the test for a call that is lost.
type traffic struct {
	finish func() // returns once the last call has

	mu       sync.Mutex
	answers  map[string]int
	failures []error
}

// startTraffic calls along each route, with the methods in turn and a pause after each call.
func startTraffic(t *testing.T, pause time.Duration, methods []string, routes ...route) *traffic {
	tr := &traffic{answers: map[string]int{}}
	done := make(chan struct{})
	var running sync.WaitGroup
	for _, r := range routes {
		running.Go(func() {
			for i := 0; ; i++ {
				tr.record(r.call(context.Background(), methods[i%len(methods)], nil))
				select {
				case <-done:
					return
				case <-time.After(pause):
				}
			}
		})
	}
	tr.finish = sync.OnceFunc(func() {
		close(done)
		running.Wait()
		t.Logf("%d calls were lost; answered by %v", len(tr.failures), tr.answers)
		for _, err := range tr.failures[:min(len(tr.failures), 5)] {
			t.Errorf("lost: %v", err)
		}
	})
	t.Cleanup(tr.finish)
	return tr
}

func (tr *traffic) record(name string, err error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if err != nil {
		tr.failures = append(tr.failures, fmt.Errorf("at %s: %w", time.Now().Format("15:04:05.000"), err))
	} else {
		tr.answers[name]++
	}
}

// awaitAnswersFrom waits until each of the instances answers a further call.
func (tr *traffic) awaitAnswersFrom(t *testing.T, names ...string) {
	t.Helper()
	counts := func() map[string]int {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		return maps.Clone(tr.answers)
	}
	before := counts()
	for _, name := range names {
		eventually(t, func() error { return unless(counts()[name] > before[name], "%s gets no calls", name) })
	}
}
