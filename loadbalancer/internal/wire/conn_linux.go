package wire

import (
	"net"

	"golang.org/x/sys/unix"
)

// unacknowledgedAtEnd returns how many written bytes the peer has not
// acknowledged, if there is nothing more to read from it.
func unacknowledgedAtEnd(conn net.Conn) (late int64, ended bool) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return 0, false
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return 0, false
	}
	_ = raw.Control(func(fd uintptr) { // If it fails, nothing is proved.
		if n, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT); n != 0 || err != nil {
			return
		}
		if queued, err := unix.IoctlGetInt(int(fd), unix.SIOCOUTQ); err == nil {
			late, ended = int64(queued), true
		}
	})
	return late, ended
}
