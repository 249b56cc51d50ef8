package registrytest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func unknownServiceIsEmpty(s *suite) {
	client := s.client()
	s.must(client.Ping(s.ctx()))
	s.lists(client, s.service)
	instances, err := client.Instances(s.ctx(), s.service)
	if err != nil || len(instances) != 0 {
		s.Errorf("got %v, %v; want no instances and no error", instances, err)
	}
}

func watchFollowsTheList(s *suite) {
	client := s.client()
	w := s.watch(client, s.service)
	w.sees()
	for _, numbers := range [][]int{{1}, {1, 2, 3}, {3}, {}, {4}} {
		want := s.publish(s.service, numbers...)
		w.sees(want...)
		s.lists(client, s.service, want...)
	}
}

func similarNamesStayApart(s *suite) {
	client := s.client()
	w := s.watch(client, s.service)
	longer := s.publish(s.service+"roll", 1)
	own := s.publish(s.service, 2)
	w.sees(own...)
	s.lists(client, s.service, own...)
	s.lists(client, s.service+"roll", longer...)
	for _, name := range []string{s.service + "*", s.service + "/v2", "../" + s.service, ""} {
		if _, err := client.List(s.ctx(), name); !errors.Is(err, registration.ErrInvalid) {
			s.Errorf("listing %q gave %v, want it refused", name, err)
		}
	}
	if s.Cannot.ListServices {
		return
	}
	s.eventually(func(ctx context.Context) error {
		names, err := client.Services(ctx)
		if err == nil && (!slices.Contains(names, s.service) || !slices.Contains(names, s.service+"roll")) {
			err = fmt.Errorf("the services are %q, without %[2]s or %[2]sroll", names, s.service)
		}
		return err
	})
}

func watchersAreIndependent(s *suite) {
	client := s.client()
	first, second := s.watch(client, s.service), s.watch(client, s.service)
	want := s.publish(s.service, 1)
	first.sees(want...)
	first.stop()
	for range first.updates {
		continue // until it is closed
	}
	second.sees(s.publish(s.service, 2)...)

	// A new watch, just as the last one ends, must not be ended with it.
	second.stop()
	for range second.updates {
		continue
	}
	third := s.watch(client, s.service)
	third.sees(s.instance(2))
	third.sees(s.publish(s.service, 3)...)
}

func listsAreCopies(s *suite) {
	client := s.client()
	want := s.publish(s.service, 1)
	w := s.watch(client, s.service)
	w.sees(want...)
	listed, err := client.Instances(s.ctx(), s.service)
	s.must(err)
	if len(listed) != 1 {
		s.Fatalf("Instances gave %+v, want %+v", listed, want)
	}
	for _, instances := range [][]registration.Instance{listed, w.latest.Instances()} {
		instances[0].Host = "changed"
		if instances[0].Metadata != nil {
			instances[0].Metadata["changed"] = "yes"
		}
	}
	again, err := client.Instances(s.ctx(), s.service)
	if err != nil || !s.same(again, want) || again[0].Metadata["changed"] != "" {
		s.Errorf("after a caller changed its list, another got %+v, %v", again, err)
	}
}

func closedClientRefuses(s *suite) {
	client := s.client()
	w := s.watch(client, s.service)
	w.sees()
	s.must(client.Close(s.ctx()))
	for range w.updates {
		continue // until it is closed
	}
	if _, err := client.Instances(s.ctx(), s.service); !errors.Is(err, registry.ErrClosed) {
		s.Errorf("got %v, want ErrClosed", err)
	}
}

func refusedCredentials(s *suite) {
	if s.OpenRefused == nil {
		s.Skip("the harness has no OpenRefused")
	}
	s.publish(s.service, 1)
	client := s.closing(s.OpenRefused(s.T))
	errs := map[string]error{"Ping": client.Ping(s.ctx())}
	_, errs["List"] = client.List(s.ctx(), s.service)
	_, errs["Instances"] = client.Instances(s.ctx(), s.service)
	if !s.Cannot.ListServices {
		_, errs["Services"] = client.Services(s.ctx())
	}
	if !s.readOnly {
		errs["Register"] = client.Register(s.ctx(), s.instance(2))
	}
	for call, err := range errs {
		if !errors.Is(err, registry.ErrDenied) {
			s.Errorf("%s gave %v, want ErrDenied", call, err)
		}
	}
}
