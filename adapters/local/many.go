package local

import (
	"context"

	"github.com/rollcall/rollcall/registration"
)

// ListMany reads the folder's names once, where List would for each service.
func (d *driver) ListMany(_ context.Context, services []string) ([][]registration.Instance, error) {
	lists := make([][]registration.Instance, len(services))
	return lists, d.with(func(f folder) error {
		claims, err := d.scan()
		for i := 0; i < len(services) && err == nil; i++ {
			v := newView(services[i])
			lists[i], _, err = v.refresh(f, claims[v.service])
		}
		return err
	})
}
