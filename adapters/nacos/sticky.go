package nacos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"time"

	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/registration"
)

// Each node of r-nacos gives a new record the metadata that it first saw at that address.
// Only an edit replaces it, and only on the nodes that already have the record.

// spreadTime is how long a change takes to reach every node. They are told twice a second.
const spreadTime = time.Second

const readsPerSpread = 10

var membersEndpoint = endpoint{http.MethodGet, "/v1/raft/metrics"}

// create starts with a hidden record, so that nobody sees a predecessor's metadata.
func (c *claim) create(ctx context.Context, want record) error {
	if err := c.register(ctx, hidden(want)); err != nil {
		return err
	}
	if c.session.standsAlone(ctx) {
		stored, err := c.session.fetch(ctx, c.service, want)
		if err != nil {
			return err
		}
		if maps.Equal(stored.Metadata, want.Metadata) {
			if err := c.withdraw(ctx); err != nil { // An update could not enable it.
				return err
			}
			return c.register(ctx, want)
		}
	} else if !deadline.Sleep(ctx, spreadTime) {
		return ctx.Err()
	}
	if err := c.unstick(ctx, want); err != nil {
		return err
	}
	return c.register(ctx, want)
}

func (c *claim) update(ctx context.Context, stored, want record) error {
	if want.Weight == 1 && stored.Weight != 1 {
		want.Weight = float64(math.Nextafter32(1, 2)) // Removing the record to get a plain 1 would cost calls.
	}
	if !maps.Equal(stored.Metadata, want.Metadata) {
		if err := c.unstick(ctx, want); err != nil {
			return err
		}
	}
	return c.register(ctx, want)
}

// unstick writes the record by an edit, and removes it if its metadata still reads back wrong.
func (c *claim) unstick(ctx context.Context, want record) error {
	if err := c.session.edit(ctx, c.service, want, want.Metadata); err != nil {
		return fmt.Errorf("cannot replace the metadata that r-nacos keeps for this address: %w", err)
	}
	for reads := 1; ; reads++ {
		stored, err := c.session.fetch(ctx, c.service, want)
		if err != nil {
			return err
		}
		difference := stored.Metadata.firstDifference(want.Metadata)
		if difference == "" {
			return nil
		} else if reads > readsPerSpread*2 { // Not by the clock: a slow answer says nothing against the server.
			return errors.Join(fmt.Errorf("%w: %s: start r-nacos with RNACOS_NAMING_INSTANCE_METADATA_PERSISTENCE_ENABLE=false",
				registration.ErrInvalid, difference), c.withdraw(ctx))
		}
		deadline.Sleep(ctx, spreadTime/readsPerSpread) // If ctx has ended, the next read fails.
	}
}

// standsAlone reports whether the server is known to be the only node.
func (s *session) standsAlone(ctx context.Context) bool {
	var metrics struct {
		Config struct{ Members []json.Number } `json:"membership_config"`
	}
	body, err := s.callHTTP(ctx, [2]endpoint{membersEndpoint, membersEndpoint}, nil)
	return err == nil && json.Unmarshal(body, &metrics) == nil && len(metrics.Config.Members) == 1
}
