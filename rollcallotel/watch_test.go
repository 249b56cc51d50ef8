package rollcallotel_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/memory"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// mortal is a registry that is gone once its life has ended.
type mortal struct {
	registry.Driver
	registry.Writer
	life context.Context
}

var errGone = errors.New("gone")

func (m mortal) Put(ctx context.Context, instance registration.Instance) error {
	if m.life.Err() != nil {
		return errGone
	}
	return m.Writer.Put(ctx, instance)
}

func (m mortal) Hold(ctx context.Context, _ registration.Instance) error {
	select {
	case <-ctx.Done():
	case <-m.life.Done():
	}
	return errGone
}

func (m mortal) Watch(ctx context.Context, service string, sink registry.Sink) error {
	if m.life.Err() != nil {
		return errGone
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.life, cancel)()
	return m.Driver.(registry.Watcher).Watch(ctx, service, sink)
}

func TestListsAndRegistration(t *testing.T) {
	t.Parallel()
	life, end := context.WithCancel(t.Context())
	defer end()
	driver := memory.NewStore().Driver()
	var cfg rollcall.Config
	cfg.Self.Service, cfg.Registry.URL = "orders", "mortal://"
	s := newScene(t, cfg, registry.NewBackend("mortal", struct{}{}, func(context.Context, struct{}, *slog.Logger) (registry.Driver, error) {
		return mortal{driver, driver.(registry.Writer), life}, nil
	}))
	s.reports("rollcall.ready{} 0")

	server := httptest.NewUnstartedServer(http.HandlerFunc(answer))
	s.node.Watch(server.Config)
	server.Start()
	defer server.Close()
	must(t, s.node.Start(t.Context()))
	must(t, s.call(t.Context(), "GET", "http://orders"))
	status := "rollcall.registration.status{rollcall.registry=" + s.node.Registries().String() + ",rollcall.state="
	const staleness = "rollcall.list.staleness{rollcall.protocol=http,server.address=orders} "
	s.reports("rollcall.ready{} 1", status+"up} 1", status+"unregistered} 0", staleness+"0",
		"rollcall.instance.count{rollcall.protocol=http,rollcall.state=healthy,server.address=orders} 1")

	must(t, s.node.Auto().SetStatus(t.Context(), registration.StatusOutOfService))
	s.reports(status+"up} 0", status+"out_of_service} 1",
		"rollcall.instance.count{rollcall.protocol=http,rollcall.state=hidden,server.address=orders} 1")

	end()
	s.reports("rollcall.ready{} 1", status+"unregistered} 1")
	isStale := func(one string) bool { return strings.HasPrefix(one, staleness) && one != staleness+"0" }
	s.waitFor("a stale list", func(series []string) bool { return slices.ContainsFunc(series, isStale) })
}
