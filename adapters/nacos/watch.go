package nacos

import (
	"context"
	"errors"
	"time"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// emptyListDelay is how long the news that everyone has left is doubted.
const emptyListDelay = 500 * time.Millisecond

func (d *driver) Watch(ctx context.Context, name string, sink registry.Sink) error {
	s, err := d.reader.Get(ctx)
	if err != nil {
		return err
	}
	f, err := s.subscribe(ctx, d.locate(name))
	if err != nil {
		return err
	}
	defer f.close()

	known := roster{service: name}
	var instances []registration.Instance
	for {
		hosts, err := f.next(ctx)
		if err == nil && len(hosts) == 0 && len(instances) > 0 {
			hosts, err = f.confirmEmpty(ctx)
		}
		if err != nil {
			return err
		}
		instances = known.update(hosts)
		sink.Replace(instances)
	}
}

// confirmEmpty returns the list to believe after an empty one. A server that shuts
// down drops its clients one by one, and may tell the last that all the others have
// left. The list counts only if the server still answers a little later.
func (f *feed) confirmEmpty(ctx context.Context) (hostList, error) {
	doubt, cancel := context.WithTimeout(ctx, emptyListDelay)
	defer cancel()
	for {
		hosts, err := f.next(doubt)
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			return nil, f.session.ping(ctx)
		case err != nil || len(hosts) > 0:
			return hosts, err
		}
	}
}
