package rollcall_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/autoregister"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
)

// tutorialServer is the server of fx's tutorial, which knows nothing of Rollcall.
func tutorialServer(lifecycle fx.Lifecycle) *http.Server {
	server := &http.Server{Addr: "127.0.0.1:0"}
	lifecycle.Append(fx.Hook{
		OnStart: func(context.Context) error {
			listener, err := net.Listen("tcp", server.Addr)
			if err == nil {
				go func() { _ = server.Serve(listener) }()
			}
			return err
		},
		OnStop: server.Shutdown,
	})
	return server
}

func TestRegistersLastAndLeavesFirstInAnyOrder(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		f, hooksRun := newFleet(t), 0
		unlisted := func() {
			if hooksRun++; len(f.listed("pay")) > 0 {
				t.Error("a hook ran while the service was registered")
			}
		}
		hook := func(lifecycle fx.Lifecycle) { lifecycle.Append(fx.StartStopHook(unlisted, unlisted)) }
		options := []fx.Option{
			f.module(),
			fx.Provide(tutorialServer),
			fx.Invoke(hook),
			fx.Module("outer", fx.Module("inner", fx.Invoke(hook))),
			fx.Provide(fx.Annotate(func() int { return 0 }, fx.OnStart(unlisted), fx.OnStop(unlisted))),
			fx.Invoke(func(int) {}),
			fx.Invoke(func(lifecycle fx.Lifecycle) { lifecycle.Append(fx.StartHook(func() { hook(lifecycle) })) }),
		}
		random.Shuffle(len(options), func(i, j int) { options[i], options[j] = options[j], options[i] })
		app := f.app("service: pay", options...)
		must(t, app.Start(t.Context()))
		if listed := f.listed("pay"); len(listed) != 1 || listed[0].Port == 0 {
			t.Fatalf("after the start: %v", listed)
		}
		must(t, app.Stop(t.Context()))
		if hooksRun != 6 {
			t.Fatalf("%d hooks ran", hooksRun)
		}
	}
}

func TestNestedModuleKeepsTheOrderOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	nested := fx.Module("platform", f.module(), answering("a"))
	app := f.app("service: pay", nested)
	must(t, app.Start(t.Context()))
	must(t, app.Stop(t.Context()))

	later := fx.Invoke(func(lifecycle fx.Lifecycle) { lifecycle.Append(fx.StartHook(func() {})) })
	failsWith(t, f.app("service: pay", nested, later).Start(t.Context()), "inside an fx.Module")
}

func TestFailedStartLeavesNoRecord(t *testing.T) {
	t.Parallel()
	f, broken := newFleet(t), errors.New("broken")
	for _, option := range []fx.Option{
		fx.Invoke(func(lifecycle fx.Lifecycle) { lifecycle.Append(fx.StartHook(func() error { return broken })) }),
		rollcall.Customize(0, func(*registration.Instance) error { return broken }),
	} {
		err := f.app("service: pay", f.module(), answering("a"), option).Start(t.Context())
		if !errors.Is(err, broken) || len(f.listed("pay")) != 0 {
			t.Errorf("got %v, and %v", err, f.listed("pay"))
		}
	}
	if err := f.app("service: pay", f.module()).Start(t.Context()); !errors.Is(err, autoregister.ErrNoServer) {
		t.Errorf("without a server: %v", err)
	}
}

func TestClientServesEveryHook(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.start("service: pay", answering("a"))
	var client *rollcall.Client
	use := func(ctx context.Context) {
		if got := call(ctx, client, "GET", "http://pay/"); got != "a" {
			t.Errorf("got %q", got)
		}
	}
	early := fx.Module("early", fx.Invoke(func(lifecycle fx.Lifecycle) { lifecycle.Append(fx.StartStopHook(use, use)) }))
	app := f.app("", early, f.module(), fx.Populate(&client))
	must(t, app.Start(t.Context()))
	must(t, app.Stop(t.Context()))
}

func TestRollingRestartLosesNoCall(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	var apps []*fx.App
	for range 3 {
		// The memory backend gives news no time, so an idle instance would stop under a call that is on its way.
		app, _ := f.start("service: pay\ndrain: {min: 2s}", answering("a"))
		apps = append(apps, app)
	}
	if listed := f.listed("pay"); len(listed) != 3 {
		t.Fatalf("three replicas on port 0 are listed as %v", listed)
	}
	_, caller := f.start("")
	answers(t, caller, "pay", "a")
	ctx, stop := context.WithCancel(t.Context())
	var calling sync.WaitGroup
	for _, method := range []string{"GET", "POST"} {
		calling.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
				if got := call(t.Context(), caller.Client(), method, "http://pay/"); got != "a" {
					t.Errorf("%s: %s", method, got)
				}
			}
		})
	}
	for _, app := range apps {
		must(t, app.Stop(t.Context()))
		f.start("service: pay", answering("a"))
	}
	stop()
	calling.Wait()
}

func TestDrainMustFitTheStopTimeout(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	const misfit = "a drain of 40s does not fit fx's stop timeout of 15s"
	failsWith(t, f.app("drain: {min: 40s}", f.module()).Start(t.Context()), misfit)
	failsWith(t, f.app("", f.module(), rollcall.Drain(40*time.Second), fx.StopTimeout(15*time.Second)).Start(t.Context()), misfit)

	var cfg rollcall.Config
	app, _ := f.start("", rollcall.Drain(40*time.Second), fx.Populate(&cfg))
	if app.StopTimeout() != 55*time.Second || cfg.Auto.Drain.Min != 40*time.Second {
		t.Errorf("the stop timeout is %s, and the drain %s", app.StopTimeout(), cfg.Auto.Drain.Min)
	}
}

func TestHooksOfTheApp(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	stamp := func(order int, text string) fx.Option {
		return rollcall.Customize(order, func(instance *registration.Instance) error {
			instance.Metadata["build"] += text
			return nil
		})
	}
	ready, registered := make(chan struct{}), make(chan registration.Instance, 1)
	_, node := f.start("service: pay\nreadiness: {interval: 10ms}", answering("a"), stamp(1, "b"), stamp(1, "c"), stamp(0, "a"),
		rollcall.ReadyWhen(func(context.Context) error {
			select {
			case <-ready:
				return nil
			default:
				return errors.New("warming up")
			}
		}),
		rollcall.OnEvent(func(event autoregister.Event) {
			if event.Kind == autoregister.AfterRegister && event.Err == nil {
				registered <- event.Instance
			}
		}),
	)
	if node.Probes().Ready() || len(f.listed("pay")) > 0 {
		t.Error("it is offered before it is ready")
	}
	close(ready)
	if got := (<-registered).Metadata["build"]; got != "abc" {
		t.Errorf("the customizers made %q", got)
	}
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	f, files := newFleet(t), testserver.NewCA(t).Issue("127.0.0.1")
	pair := fmt.Sprintf("cert_file: %q, key_file: %q", files.CertFile, files.KeyFile)
	f.start(fmt.Sprintf("service: pay\nlisten_tls: {%s, client_ca_file: %q}", pair, files.CAFile), answering("a"))

	_, known := f.start(fmt.Sprintf("services: {pay: {health: {type: http, timeout: 20s}}}\ndefaults: {tls: {%s, ca_file: %q}}", pair, files.CAFile))
	answers(t, known, "pay", "a")
	_, stranger := f.start(fmt.Sprintf("defaults: {tls: {ca_file: %q}}", files.CAFile))
	if got := call(t.Context(), stranger.Client(), "GET", "https://pay/"); got == "a" {
		t.Error("a caller without a certificate was served")
	}
}
