package testserver

import (
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"testing"
)

const loopback = "127.0.0.1"

// A test owns port P while it listens on P+lockOffset. Every test process sees
// that lock, and it ends with its holder. All these ports lie below the default
// ephemeral ranges, so no outgoing connection takes one from a stopped server.
const (
	firstPort  = 10000
	portCount  = 10000
	lockOffset = portCount
)

// spawning keeps closing a listener apart from starting a process: until it
// execs, a child holds a copy of every socket, and so keeps its port busy.
var spawning sync.Mutex

// FreePort returns a loopback port, free for TCP and UDP, that no other test in
// any process is given until this test ends.
func FreePort(t testing.TB) int {
	t.Helper()
	return reservePorts(t, 0)
}

// FreePorts returns the first of count ports in a row, each like a [FreePort].
func FreePorts(t testing.TB, count int) int {
	t.Helper()
	offsets := make([]int, count)
	for i := range offsets {
		offsets[i] = i
	}
	return reservePorts(t, offsets...)
}

// FreeAddr returns 127.0.0.1 with a [FreePort].
func FreeAddr(t testing.TB) string {
	t.Helper()
	return address(FreePort(t))
}

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// reservePorts returns a base such that base+offset is the test's for each offset.
func reservePorts(t testing.TB, offsets ...int) int {
	t.Helper()
	for range 1000 {
		base := firstPort + rand.IntN(portCount)
		var locks []io.Closer
		for _, offset := range offsets {
			if lock := lockPort(base + offset); lock != nil {
				locks = append(locks, lock)
			}
		}
		if len(locks) == len(offsets) {
			t.Cleanup(func() { closeAll(locks) })
			return base
		}
		closeAll(locks)
	}
	t.Fatal("testserver: found no free port: is the loopback interface up?")
	return 0
}

// lockPort returns nil if the port is out of range, reserved or in use.
func lockPort(port int) io.Closer {
	if port < firstPort || port >= firstPort+portCount {
		return nil
	}
	lock, err := net.Listen("tcp", address(port+lockOffset))
	if err != nil {
		return nil
	}
	if !unused(port) {
		lock.Close()
		return nil
	}
	return lock
}

func unused(port int) bool {
	spawning.Lock()
	defer spawning.Unlock()
	tcp, err := net.Listen("tcp", address(port))
	if err != nil {
		return false
	}
	defer tcp.Close()
	udp, err := net.ListenPacket("udp", address(port))
	return err == nil && udp.Close() == nil
}

func closeAll(closers []io.Closer) {
	spawning.Lock()
	defer spawning.Unlock()
	for _, c := range closers {
		c.Close()
	}
}
