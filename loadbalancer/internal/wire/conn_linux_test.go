package wire

import (
	"io"
	"net"
	"testing"
)

func TestNeverReceived(t *testing.T) {
	request := []byte("request")
	consume := func(server *net.TCPConn) { _, _ = io.ReadFull(server, make([]byte, len(request))) }
	for name, c := range map[string]struct {
		play func(client *Conn, server *net.TCPConn)
		want bool
	}{
		"nothing written": {func(_ *Conn, server *net.TCPConn) { _ = server.Close() }, true},
		"closed, then written": {func(client *Conn, server *net.TCPConn) {
			_ = server.Close()
			_, _ = client.Write(request)
			_, _ = client.Write(request)
		}, true},
		"read, then closed": {func(client *Conn, server *net.TCPConn) {
			_, _ = client.Write(request)
			consume(server)
			_ = server.Close()
		}, false},
		"read, then reset": {func(client *Conn, server *net.TCPConn) {
			_, _ = client.Write(request)
			consume(server)
			_ = server.SetLinger(0)
			_ = server.Close()
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			client, server := connect(t)
			for range 20 { // A few exchanges make the kernel delay its acknowledgements.
				_, _ = client.Write(request)
				consume(server)
				_, _ = server.Write([]byte{0})
				_, _ = client.Read(make([]byte, 1))
			}
			from := client.Written()
			c.play(client, server)
			_, _ = io.Copy(io.Discard, client)
			if client.NeverReceived(from) {
				t.Error("a verdict on an open connection")
			}
			_ = client.Close()
			if got := client.NeverReceived(from); got != c.want {
				t.Errorf("NeverReceived = %v", got)
			}
		})
	}
}

func connect(t *testing.T) (*Conn, *net.TCPConn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	server, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	return &Conn{Conn: client}, server.(*net.TCPConn)
}
