package health_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/rollcall/rollcall/health"
)

// BenchmarkFirstRound times how long 900 HTTP targets take to be found healthy,
// alone and beside 100 that hang.
func BenchmarkFirstRound(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hang" {
			<-r.Context().Done()
		}
	}))
	defer server.Close()
	for name, hanging := range map[string]int{"alone": 0, "beside hanging": 100} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				ctx, stop := context.WithCancel(b.Context())
				scheduler := health.NewScheduler(health.Options{})
				var following, unknown sync.WaitGroup
				for range hanging {
					following.Go(func() { scheduler.Follow(ctx, health.HTTP{URL: server.URL + "/hang"}, func(error) {}) })
				}
				for range 900 {
					unknown.Add(1)
					found := sync.OnceFunc(unknown.Done)
					following.Go(func() {
						scheduler.Follow(ctx, health.HTTP{URL: server.URL}, func(err error) {
							if err == nil {
								found()
							}
						})
					})
				}
				unknown.Wait()
				stop()
				following.Wait()
			}
		})
	}
}
