package loadbalancer

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/rollcall/rollcall/loadbalancer/routing"
)

// DialContext connects to an instance of the service that address names, as
// [net.Dialer.DialContext] would to a host, and tries others if that fails. A
// numeric port in the address is ignored, and a name, as in "orders:admin", picks
// one of the instance's named ports. The connection is plain TCP, and counts as a
// call in flight until it is closed.
func (b *Balancer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if !strings.HasPrefix(network, "tcp") {
		return nil, fmt.Errorf("cannot dial %.80q: %w", address, net.UnknownNetworkError(network))
	}
	service, port, _ := strings.Cut(address, ":")
	binding, err := b.tcpBinding(port)
	if err != nil {
		return nil, err
	}
	sender := &tcpSender{network: network}
	conn, attempt, err := binding.do(ctx, &Call{Call: routing.Call{Service: service}}, sender, &sender.flight)
	if err != nil {
		return nil, err
	}
	return &dialedConn{TCPConn: conn.(*net.TCPConn), done: sync.OnceFunc(attempt.Done)}, nil
}

const (
	maxPortNames = 64
	minDialTime  = 300 * time.Millisecond
)

func (b *Balancer) tcpBinding(port string) (*Binding, error) {
	if strings.Trim(port, "0123456789") == "" {
		port = ""
	}
	b.tcpMu.Lock()
	defer b.tcpMu.Unlock()
	if b.tcp[port] == nil {
		if len(b.tcp) >= maxPortNames {
			return nil, fmt.Errorf("cannot dial the port %.80q: the limit is %d port names", port, maxPortNames)
		}
		b.tcp[port] = b.Bind(Protocol{Name: strings.TrimSuffix("tcp:"+port, ":"), Port: port})
	}
	return b.tcp[port], nil
}

// tcpSender is the [Sender] of one connection.
type tcpSender struct {
	network string
	flight  flight
}

func (s *tcpSender) Send(ctx context.Context, attempt *Attempt, _ map[string][]string) Result {
	e := attempt.Endpoint()
	dialer := net.Dialer{Timeout: e.ConnectTimeout()}
	// No probe suits every protocol, so leave time for a sibling in case this one is silent.
	if deadline, set := ctx.Deadline(); set && s.flight.choices.another(e.peer.balancer.now(), []*Endpoint{e}, Healthy) != nil {
		dialer.Timeout = min(dialer.Timeout, max(time.Until(deadline)/2, minDialTime))
	}
	conn, err := dialer.DialContext(ctx, s.network, e.Addr())
	if err != nil {
		return Result{Outcome: outcomeOfDial(ctx), Err: err}
	}
	return Result{Reply: conn}
}

func (*tcpSender) CanResend() bool { return true }

// outcomeOfDial blames a failed connection on the instance, unless the caller gave up.
func outcomeOfDial(ctx context.Context) Outcome {
	if gaveUp(ctx) {
		return Unsent
	}
	return Unreachable
}

// dialedConn keeps the methods of a TCP connection, which database drivers look for.
type dialedConn struct {
	*net.TCPConn
	done func()
}

func (c *dialedConn) Close() error {
	c.done()
	return c.TCPConn.Close()
}
