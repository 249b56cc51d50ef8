package consul_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registry"
)

// scripted returns the URL of a server that plays what Consul 1.7 cannot be made to do.
func scripted(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return "consul://" + server.Listener.Addr().String()
}

// answer lists the numbered instances of pay.
func answer(w http.ResponseWriter, index int, numbers ...int) {
	w.Header().Set("X-Consul-Index", fmt.Sprint(index))
	w.Header().Set("X-Consul-LastContact", "0")
	var entries []string
	for _, n := range numbers {
		entries = append(entries, fmt.Sprintf(`{"Service":{"ID":"pay-%d","Service":"pay","Address":"127.0.1.%[1]d","Port":8080}}`, n))
	}
	fmt.Fprintf(w, "[%s]", strings.Join(entries, ","))
}

func TestIndexGoesBackwards(t *testing.T) {
	t.Parallel()
	var step, requests atomic.Int32
	began := time.Now()
	w := watch(t, open(t, scripted(t, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		at := int(step.Load())
		answer(w, []int{500, 3, 0, 0}[at], at+1) // and never blocks
	})), "pay")
	w.sees(instanceOf("pay", 1))
	for n := 2; n <= 3; n++ {
		step.Add(1)
		w.keeps(fmt.Sprint("pay-", n-1))
		if listed := w.latest.Instances(); !listed[len(listed)-1].Equal(instanceOf("pay", n)) {
			t.Fatalf("listed %+v, without instance %d", listed, n)
		}
	}
	step.Add(1)
	w.until("the last list", func(s registry.Snapshot) bool { return s.Shared()[s.Len()-1].ID == "pay-4" })
	if got, most := requests.Load(), 10+2*int32(time.Since(began).Seconds()); got > most {
		t.Errorf("%d requests, want at most %d", got, most)
	}
}

func TestTooManyConnections(t *testing.T) {
	t.Parallel()
	var full atomic.Bool
	var refused atomic.Int32
	w := watch(t, open(t, scripted(t, func(w http.ResponseWriter, _ *http.Request) {
		if full.Load() {
			refused.Add(1)
			http.Error(w, "Your IP is issuing too many concurrent connections", http.StatusTooManyRequests)
			return
		}
		answer(w, 1, 1)
	})), "pay")
	w.sees(instanceOf("pay", 1))
	w.always = allUp(1)
	full.Store(true)
	w.until("the error", func(s registry.Snapshot) bool {
		return s.Err != nil && strings.Contains(s.Err.Error(), "http_max_conns_per_client")
	})
	began := time.Now()
	eventually(t, func() error {
		if refused.Load() < 7 {
			return errors.New("it has stopped trying")
		}
		return nil
	})
	full.Store(false)
	w.sees(instanceOf("pay", 1))
	if got, most := refused.Load(), 10+2*int32(time.Since(began).Seconds()); got > most {
		t.Errorf("%d requests, want at most %d", got, most)
	}
}

func TestNewerConsulFlagsFilteredReads(t *testing.T) {
	t.Parallel()
	client := open(t, scripted(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Consul-Results-Filtered-By-ACLs", "true")
		if strings.HasSuffix(r.URL.Path, "/pay") {
			answer(w, 1, 1)
		} else {
			answer(w, 1)
		}
	}))
	lists(t, client, "pay", instanceOf("pay", 1))
	if got, err := client.Instances(bounded(t), "hidden"); !errors.Is(err, registry.ErrDenied) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestNewerConsulSays404(t *testing.T) {
	t.Parallel()
	var registered, checkLost, allLost atomic.Bool
	writer := writerOf(t, scripted(t, func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case path == "/v1/agent/service/register":
			registered.Store(true)
		case strings.HasPrefix(path, "/v1/agent/health/") && registered.Load() && !allLost.Load():
			fmt.Fprint(w, `{"Service":{"ID":"pay-1","Service":"pay","Address":"127.0.1.1","Port":8080,"Meta":{"secure":"false"}},"Checks":[{"Node":"n","CheckID":"service:pay-1"}]}`)
		case strings.HasPrefix(path, "/v1/agent/check/update/") && !checkLost.Load():
		default:
			http.Error(w, "not found", http.StatusNotFound)
		}
	}))
	instance := instanceOf("pay", 1)
	must(t, writer.Put(bounded(t), instance))
	for _, lost := range []*atomic.Bool{&checkLost, &allLost} {
		lost.Store(true)
		if err := writer.Hold(bounded(t), instance); err == nil || !strings.Contains(err.Error(), "is gone") {
			t.Errorf("Hold gave %v", err)
		}
	}
	allLost.Store(false) // So that Remove gets as far as the 404 of a deregistration.
	must(t, writer.Remove(bounded(t), instance))
}

// Otherwise the Remove that follows could overtake the request.
func TestCancelledPutWaitsForItsAnswer(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cancelled := make(chan time.Time, 1)
	writer := writerOf(t, scripted(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/agent/service/register" {
			http.NotFound(w, r)
			return
		}
		cancelled <- time.Now()
		cancel()
		<-t.Context().Done()
	}))
	if err := writer.Put(ctx, instanceOf("pay", 1)); err == nil || len(cancelled) == 0 {
		t.Fatalf("Put gave %v, after %d writes", err, len(cancelled))
	}
	if waited := time.Since(<-cancelled); waited < deadline.LateAnswer {
		t.Errorf("it gave up after %v", waited)
	}
}

func TestTokenStaysSecret(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	url := scripted(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		w.Header().Set("Location", "/elsewhere")
		http.Error(w, r.Header.Get("X-Consul-Token"), http.StatusTemporaryRedirect)
	})
	_, err := open(t, url+"?token=hush-hush").List(bounded(t), "pay")
	if err == nil || strings.Contains(err.Error(), "hush") || requests.Load() != 1 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}

func TestSilentAgent(t *testing.T) {
	t.Parallel()
	silent := testserver.NewProxy(t, testserver.FreeAddr(t))
	silent.Blackhole()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := open(t, "consul://"+silent.Addr).Ping(ctx); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), silent.Addr) {
		t.Errorf("got %v", err)
	}
}

// A poll that falls either side of a wipe meets no error, and the new index may be the higher.
func TestPolledWatchSeesAnOutageThatItMissed(t *testing.T) {
	t.Parallel()
	var wiped atomic.Bool
	streaming := make(chan struct{}, 1)
	client := open(t, scripted(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/v1/health/service/broken":
			http.Error(w, "No cluster leader", http.StatusInternalServerError)
		case r.URL.Query().Has("index"):
			streaming <- struct{}{}
			<-r.Context().Done()
		case wiped.Load():
			answer(w, 9, 2)
		default:
			answer(w, 5, 1, 2)
		}
	})+"?streams=1")
	watch(t, client, "busy")
	<-streaming
	w := watch(t, client, "pay")
	w.sees(instanceOf("pay", 1), instanceOf("pay", 2))
	w.always = allUp(2)
	watch(t, client, "broken").until("the failure", func(s registry.Snapshot) bool { return s.Err != nil })
	wiped.Store(true)
	w.keeps("pay-1")
}

// In a fleet each host has an agent, on the same port, and an operator names only one.
func TestOperatorReachesTheHoldersOwnAddress(t *testing.T) {
	t.Parallel()
	far, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		t.Skip("no second loopback address:", err)
	}
	const service = `"Service":{"ID":"pay-1","Service":"pay","Address":"127.0.1.1","Port":8080}`
	var status, marked, tokens atomic.Int32
	serve := func(listener net.Listener, handler http.HandlerFunc) {
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
		server.Start()
		t.Cleanup(server.Close)
	}
	serve(far, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/agent/service/maintenance/pay-1" {
			marked.Add(1)
		}
		if r.Header.Get("X-Consul-Token") != "" {
			tokens.Add(1)
		}
		fmt.Fprintf(w, `{%s,"Checks":[{"Node":"far"}]}`, service)
	})
	near, err := net.Listen("tcp", strings.Replace(far.Addr().String(), "127.0.0.2", "127.0.0.3", 1))
	must(t, err)
	serve(near, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/v1/health/service/pay":
			fmt.Fprintf(w, `[{"Node":{"Node":"far"},%s}]`, service)
		case "/v1/agent/members":
			fmt.Fprintf(w, `[{"Name":"far","Addr":"127.0.0.2","Status":%d}]`, status.Load())
		default:
			http.NotFound(w, r)
		}
	})

	operator := open(t, "consul://"+near.Addr().String())
	if err := operator.SetOutOfService(bounded(t), instanceOf("pay", 1), true); err == nil {
		t.Error("it trusted a node that is no living member")
	}
	status.Store(1)
	must(t, operator.SetOutOfService(bounded(t), instanceOf("pay", 1), true))
	if marked.Load() != 1 {
		t.Errorf("maintenance was set %d times", marked.Load())
	}

	err = open(t, "consul://"+near.Addr().String()+"?token=hush").SetOutOfService(bounded(t), instanceOf("pay", 1), true)
	if err == nil || !strings.Contains(err.Error(), far.Addr().String()) || tokens.Load() > 0 {
		t.Errorf("got %v, and the token went %d times to an agent that was not named", err, tokens.Load())
	}
}

// After a restart the catalog shows a check as passing, until the agent says that it expired.
func TestExpiryIsAFactExceptAfterAnOutage(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	var living atomic.Int32
	living.Store(3)
	w := watch(t, open(t, scripted(t, func(w http.ResponseWriter, _ *http.Request) {
		if down.Load() {
			http.Error(w, "No cluster leader", http.StatusInternalServerError)
			return
		}
		var entries []string
		for n := range int32(3) {
			check := `"Status":"passing"`
			if n >= living.Load() {
				check = `"Status":"critical","Output":"TTL expired"`
			}
			entries = append(entries, fmt.Sprintf(
				`{"Service":{"ID":"pay-%d","Service":"pay","Address":"127.0.1.%[1]d","Port":8080},"Checks":[{"ServiceID":"pay-%[1]d",%s}]}`, n+1, check))
		}
		fmt.Fprintf(w, "[%s]", strings.Join(entries, ","))
	})), "pay")
	first, second := instanceOf("pay", 1), instanceOf("pay", 2)
	w.sees(first, second, instanceOf("pay", 3))
	living.Store(2)
	w.always = func(s registry.Snapshot) bool { return !s.Kept("pay-3") }
	w.sees(first, second)

	w.always = allUp(2)
	down.Store(true)
	w.until("the outage", func(s registry.Snapshot) bool { return s.Err != nil })
	down.Store(false)
	w.sees(first, second)
	living.Store(1)
	w.keeps("pay-2")
}
