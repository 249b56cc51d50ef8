package nacos

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// massLossDelay is how long the news that most instances have left is doubted.
const massLossDelay = 500 * time.Millisecond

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
		if err == nil && len(hosts) < len(instances) {
			hosts, err = f.confirmLoss(ctx, hosts, len(instances))
		}
		if err != nil {
			return err
		}
		instances = known.update(hosts)
		sink.Replace(instances)
	}
}

// confirmLoss returns the list to believe after one that is shorter than before. A server
// that shuts down drops its clients one by one, and may tell the last that others have left.
// So the list counts only if the server still answers: at once or, if most are gone, a little later.
func (f *feed) confirmLoss(ctx context.Context, hosts hostList, before int) (hostList, error) {
	doubt, cancel := context.WithTimeout(ctx, massLossDelay)
	defer cancel()
	for 2*len(hosts) < before {
		later, err := f.next(doubt)
		if err != nil {
			break // If the session or ctx has ended, the ping says so.
		}
		hosts = later
	}
	return hosts, f.session.ping(ctx)
}
