//go:build !linux

package wire

import "net"

func unacknowledgedAtEnd(*net.TCPConn) int64 { return 0 }
