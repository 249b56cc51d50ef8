package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rollcall/rollcall"
)

// caller calls the service and keeps count.
type caller struct {
	peers *rollcall.Client

	mu       sync.Mutex
	made     int
	failures []error
}

// tally counts answers by the instance that gave them.
type tally map[string]int

const failed = "failed"

// during makes 400 calls a second while event runs.
func (c *caller) during(ctx context.Context, event func()) tally {
	over := make(chan struct{})
	go func() {
		defer close(over)
		event()
	}()

	answers := tally{failed: 0}
	var inFlight sync.WaitGroup
	defer inFlight.Wait()
	for tick := time.Tick(time.Second / 400); ; {
		inFlight.Go(func() {
			name, err := c.call(ctx)
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.made++; err != nil {
				name, c.failures = failed, append(c.failures, err)
			}
			answers[name]++
		})
		select {
		case <-over:
			return answers
		case <-tick:
		}
	}
}

func (c *caller) call(ctx context.Context) (instance string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	req, _ := http.NewRequestWithContext(ctx, "GET", "http://inventory/items/42", nil)
	res, err := c.peers.Do(req)
	if err != nil {
		return "", err
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return "", fmt.Errorf("inventory answered %s", res.Status)
	}
	body, err := io.ReadAll(res.Body)
	return string(body), err
}

func (t tally) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(t)) {
		parts = append(parts, fmt.Sprintf("%s: %d", name, t[name]))
	}
	return strings.Join(parts, "   ")
}
