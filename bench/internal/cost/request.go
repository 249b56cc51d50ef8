package cost

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"testing"

	kratoshttp "github.com/go-kratos/kratos/v2/transport/http"

	"github.com/rollcall/rollcall/bench/internal/fleet"
	"github.com/rollcall/rollcall/bench/internal/measure"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/registration"
)

// request measures over a transport that does nothing, and again over net/http's own with a
// connection that does nothing. Only there does Rollcall also run its pools and its probes.
func request(t *testing.T) {
	instances := fleet.Instances(3)
	inMemory := func() http.RoundTripper {
		transport := tuned(t)
		transport.DialContext = dialMemory
		return transport
	}
	compare := func(transport func() http.RoundTripper, options loadbalancer.TransportOptions) []measure.Cost {
		return measure.Compare(3*sample,
			measure.Serial(plainClient(t, instances, transport())),
			measure.Serial(getter(t, fleet.Feed(t, instances).NewTransport(options).Client().Do)),
			measure.Serial(kratosClient(t, instances, kratoshttp.WithTransport(transport()))),
			measure.Serial(kratosClient(t, instances, kratoshttp.WithTransport(transport()), kratoshttp.WithTimeout(0))),
			measure.Serial(kitClient(t, instances, transport())),
		)
	}
	idle := compare(func() http.RoundTripper { return fleet.Idle{} }, loadbalancer.TransportOptions{Base: fleet.Idle{}})
	wired := compare(inMemory, loadbalancer.TransportOptions{Dial: dialMemory})

	measure.Table("What the whole client adds to a GET", "", "Over a transport that does nothing", "Allocations", "Over a connection that does nothing", "Allocations")
	for row, name := range []string{"Plain `http.Client`, in all", "Rollcall", "Kratos", "Kratos with its time-out off", "go-kit"} {
		cells := []string{name}
		for _, costs := range [][]measure.Cost{idle, wired} {
			if row == 0 {
				cells = append(cells, measure.Time(costs[0].Nanos), measure.Count(costs[0].Allocs))
			} else {
				extra := added(costs, row)
				cells = append(cells, fmt.Sprintf("%+.0f ns", extra.Nanos), fmt.Sprintf("%+.0f", extra.Allocs))
			}
		}
		measure.Row(cells...)
	}
	own, kratos := added(idle, 1), added(idle, 2)
	measure.Target("over the transport that does nothing, at most half the time and half the allocations that Kratos adds",
		own.Nanos <= kratos.Nanos/2 && own.Allocs <= kratos.Allocs/2,
		"%.0f%% of the time and %.0f%% of the allocations", 100*own.Nanos/kratos.Nanos, 100*own.Allocs/kratos.Allocs)
}

func added(costs []measure.Cost, row int) measure.Cost {
	return measure.Cost{Nanos: costs[row].Nanos - costs[0].Nanos, Allocs: costs[row].Allocs - costs[0].Allocs}
}

// memoryConn answers each request, which must have no body, with "ok".
type memoryConn struct {
	net.Conn
	asked, closed chan struct{}
	close         func()
}

func dialMemory(context.Context, string, string) (net.Conn, error) {
	c := &memoryConn{asked: make(chan struct{}, 1), closed: make(chan struct{})}
	c.close = sync.OnceFunc(func() { close(c.closed) })
	return c, nil
}

func (c *memoryConn) Write(p []byte) (int, error) {
	if bytes.HasSuffix(p, []byte("\r\n\r\n")) {
		c.asked <- struct{}{}
	}
	return len(p), nil
}

func (c *memoryConn) Read(p []byte) (int, error) {
	select {
	case <-c.asked:
		return copy(p, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"), nil
	case <-c.closed:
		return 0, net.ErrClosed
	}
}

func (c *memoryConn) Close() error {
	c.close()
	return nil
}

func throughput(t *testing.T) {
	var instances []registration.Instance
	for range 3 {
		instances = append(instances, fleet.At(fleet.Service, fleet.Serve(t)))
	}
	clients := []func(){
		plainClient(t, instances, tuned(t)),
		getter(t, fleet.Feed(t, instances).Client().Do),
		kratosClient(t, instances),
		kratosClient(t, instances, kratoshttp.WithTransport(tuned(t))),
		kitClient(t, instances, tuned(t)),
	}
	var columns [][]measure.Cost
	for _, workers := range []int{16, 256} {
		var loops []measure.Loop
		for _, get := range clients {
			loops = append(loops, measure.Parallel(workers, get))
		}
		columns = append(columns, measure.CompareClosely(4*sample, loops...))
	}

	measure.Table("Requests a second over loopback", "", "16 workers", "256 workers")
	share := func(column, row int) float64 { return 100 * columns[column][0].Nanos / columns[column][row].Nanos }
	for row, name := range []string{"Plain `http.Client` with a tuned pool", "Rollcall", "Kratos", "Kratos with a tuned pool", "go-kit with a tuned pool"} {
		cells := []string{name}
		for at, column := range columns {
			cells = append(cells, fmt.Sprintf("%s (%.0f%%)", measure.Count(1e9/column[row].Nanos), share(at, row)))
		}
		measure.Row(cells...)
	}
	worst := min(share(0, 1), share(1, 1))
	measure.Target("at least 95% of the plain client", worst >= 95, "%.1f%% in the worse column", worst)
}
