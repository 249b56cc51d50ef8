package testserver

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func echoOn(t *testing.T, addr string) {
	t.Helper()
	listener, err := net.Listen("tcp", addr)
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
}

func dialAndSend(t *testing.T, addr string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = conn.Write([]byte("x"))
	must(t, err)
	return conn
}

func receive(conn net.Conn, patience time.Duration) error {
	if err := conn.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	_, err := conn.Read(make([]byte, 1))
	return err
}

func TestProxyFailsAndRecovers(t *testing.T) {
	target := FreeAddr(t)
	echoOn(t, target)
	p := NewProxy(t, target)
	old := dialAndSend(t, p.Addr)
	must(t, receive(old, time.Minute))

	p.Blackhole()
	_, err := old.Write([]byte("x"))
	must(t, err)
	conns := []net.Conn{old, dialAndSend(t, p.Addr)}
	for _, conn := range conns {
		if err := receive(conn, 100*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("in a black hole: error = %v, want a time-out", err)
		}
	}
	p.Restore()
	for _, conn := range conns {
		must(t, receive(conn, time.Minute))
	}

	p.Cut()
	if err := receive(old, time.Minute); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("after a cut: error = %v, want a closed connection", err)
	}
	if conn, err := net.Dial("tcp", p.Addr); err == nil {
		conn.Close()
		t.Error("a cut proxy accepted a connection")
	}
	p.Restore()
	must(t, receive(dialAndSend(t, p.Addr), time.Minute))
}

func TestNacosProxyForwardsGRPCPort(t *testing.T) {
	port := reservePorts(t, 0, nacosGRPCOffset)
	echoOn(t, address(port+nacosGRPCOffset))
	front, err := net.ResolveTCPAddr("tcp", NewNacosProxy(t, address(port)).Addr)
	must(t, err)
	must(t, receive(dialAndSend(t, address(front.Port+nacosGRPCOffset)), time.Minute))
}

func TestIdlePortStaysReserved(t *testing.T) {
	if lock := lockPort(FreePort(t)); lock != nil {
		lock.Close()
		t.Error("a reserved port was given out again")
	}
}
