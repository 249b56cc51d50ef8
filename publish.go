package rollcall

import (
	"context"

	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// publishing adds the metadata that callers route by. It does so at each write, so
// that what it derives follows a live change.
type publishing struct {
	*registry.Combined
	router *routing.Router
}

func (p publishing) Validate(instance registration.Instance) error {
	return p.Combined.Validate(p.router.Publish(instance))
}

func (p publishing) Register(ctx context.Context, instance registration.Instance) error {
	return p.Combined.Register(ctx, p.router.Publish(instance))
}
