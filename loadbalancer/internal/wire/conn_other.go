//go:build !linux

package wire

import "net"

func unacknowledgedAtEnd(net.Conn) (late int64, ended bool) { return 0, false }
