package drill

import (
	"context"
	"encoding/json"
	"os"
	"testing"

	"github.com/rollcall/rollcall/internal/testserver"
)

// instance is one server. It keeps its ports and its ledgers when it is started again.
type instance struct {
	t       testing.TB
	spec    ServerSpec
	process *testserver.Process
	proxies []*testserver.Proxy // between it and its callers, if any
	running bool
}

// launch starts an instance, and returns when it says that it has started.
func (s *scene) launch(spec ServerSpec, proxied bool) *instance {
	i := &instance{t: s.t, running: true}
	spec.Control, spec.Ledgers, spec.Work = testserver.FreeAddr(s.t), s.t.TempDir(), s.Work
	spec.Listen, spec.Advertise = map[Protocol]string{}, map[Protocol]string{}
	for _, protocol := range s.Protocols {
		spec.Listen[protocol] = testserver.FreeAddr(s.t)
		if proxied {
			proxy := testserver.NewProxy(s.t, spec.Listen[protocol])
			i.proxies, spec.Advertise[protocol] = append(i.proxies, proxy), proxy.Addr
		}
	}
	encoded, err := json.Marshal(spec)
	must(s.t, err)

	command := s.Subject.Server(spec)
	command.Env = append(command.Env, specVariable+"="+string(encoded), "GORACE=atexit_sleep_ms=0")
	command.Ready = func(ctx context.Context) error { return setFault(ctx, spec, NoFault) }
	i.spec, i.process = spec, testserver.Run(s.t, command)
	s.everStarted = append(s.everStarted, i)
	return i
}

func (i *instance) start() {
	i.process.Start()
	i.running = true
}

// stop is a deploy's: SIGTERM, and a wait for the exit.
func (i *instance) stop() {
	i.process.Terminate()
	i.running = false
}

func (i *instance) kill() {
	i.process.Stop()
	i.running = false
}

func (i *instance) set(fault Fault) { must(i.t, setFault(i.t.Context(), i.spec, fault)) }

// ledgerSize grows with each call that reaches the instance over the protocol.
func (i *instance) ledgerSize(protocol Protocol) int64 {
	info, err := os.Stat(ledgerPath(i.spec, protocol))
	must(i.t, err)
	return info.Size()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("drill: %v", err)
	}
}
