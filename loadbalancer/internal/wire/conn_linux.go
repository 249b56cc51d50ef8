package wire

import (
	"net"

	"golang.org/x/sys/unix"
)

// unacknowledgedAtEnd returns how many written bytes the peer has not
// acknowledged if its side of the stream has ended, and otherwise 0.
func unacknowledgedAtEnd(conn *net.TCPConn) (late int64) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0
	}
	_ = raw.Control(func(fd uintptr) { // If it fails, nothing is proved.
		if n, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT); n != 0 || err != nil {
			return
		}
		if queued, err := unix.IoctlGetInt(int(fd), unix.SIOCOUTQ); err == nil {
			late = int64(queued)
		}
	})
	return late
}
