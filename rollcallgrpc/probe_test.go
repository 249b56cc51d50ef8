package rollcallgrpc

import (
	"errors"
	"net"
	"testing"
	"testing/synctest"

	"golang.org/x/net/http2"
)

// A graceful stop would wait for the connection.
func TestProberHangsUpWhenTheServerGoesAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		own, theirs := net.Pipe()
		defer theirs.Close()
		server, p := http2.NewFramer(theirs, theirs), newProber(own, own)
		go func() {
			_, _ = server.ReadFrame() // A failure shows in the probe.
			_ = server.WriteSettingsAck()
		}()
		if err := p.ask(t.Context()); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		if err := server.WriteGoAway(0, http2.ErrCodeNo, nil); err != nil {
			t.Fatal(err)
		}
		_, err := server.ReadFrame()
		if <-p.ended; err == nil || !errors.Is(p.err, errGoingAway) {
			t.Errorf("the server read %v, and the prober ended with %v", err, p.err)
		}
	})
}
