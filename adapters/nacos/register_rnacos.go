package nacos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"time"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// r-nacos has one record for an address, which owner and operator both change. It keeps
// the first metadata that it saw there, ignores enabled=true and a weight of 1 in an
// update, and shows a sole unhealthy instance as healthy. So an owner that is not up
// leaves, and carries the operator's changes with it.

// marks are an operator's changes to a record.
type marks struct {
	disabled bool
	weighed  bool
	weight   float64
}

func marksOf(stored record) marks {
	m := marks{disabled: !stored.Enabled}
	if declared := (registration.Instance{}).WithFlatMetadata(stored.Metadata).Weight; !sameWeight(stored.Weight, declared.Value()) {
		_, m.weighed = stored.Metadata[idKey]
	}
	if m.weighed {
		m.weight = stored.Weight
	}
	return m
}

// hidden returns r as no caller can see it. Only its owner makes a record both disabled and unhealthy.
func hidden(r record) record {
	r.Enabled, r.Healthy = false, false
	return r
}

func (c *claim) putOnRNacos(ctx context.Context, want record) error {
	stored, exists, err := c.readMarks(ctx, want)
	if err != nil {
		return err
	}
	if !want.Healthy {
		if exists && c.listed == nil { // Only a record's own connection can remove it.
			err = c.register(ctx, hidden(want))
		}
		return errors.Join(err, c.withdraw(ctx))
	}

	want.Enabled = !c.marks.disabled
	if c.marks.weighed {
		want.Weight = c.marks.weight
	}
	if exists {
		err = c.update(ctx, stored, want)
	} else {
		err = c.create(ctx, want)
	}
	if err == nil {
		c.marks = marks{} // The record has them now, and an operator may lift them.
	}
	return err
}

// readMarks takes the marks from the record at the address, if there is one that callers may have seen.
func (c *claim) readMarks(ctx context.Context, at record) (stored record, exists bool, err error) {
	stored, err = c.session.fetch(ctx, c.service, at)
	if errors.Is(err, registry.ErrNotRegistered) {
		return stored, false, nil
	} else if err != nil {
		return stored, false, fmt.Errorf("cannot read the record back over HTTP, as r-nacos requires: %w", err)
	}
	if exists = stored.Enabled || stored.Healthy; exists {
		c.marks = marksOf(stored)
	}
	return stored, exists, nil
}

// saveMarks is readMarks ahead of a removal, which matters more and must not wait long.
func (c *claim) saveMarks(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, _, _ = c.readMarks(ctx, *c.listed)
}

// create first tries the address with a hidden record, so that nobody sees a predecessor's metadata.
func (c *claim) create(ctx context.Context, want record) error {
	if err := c.register(ctx, hidden(want)); err != nil {
		return err
	}
	stored, err := c.session.fetch(ctx, c.service, want)
	if err == nil {
		err = c.unstick(ctx, stored, hidden(want))
	}
	if err := errors.Join(err, c.withdraw(ctx)); err != nil {
		return err
	}
	return c.register(ctx, want)
}

func (c *claim) update(ctx context.Context, stored, want record) error {
	if want.Weight == 1 && stored.Weight != 1 {
		want.Weight = float64(math.Nextafter32(1, 2)) // Removing the record to get a plain 1 would cost calls.
	}
	if err := c.unstick(ctx, stored, want); err != nil {
		return err
	}
	return c.register(ctx, want)
}

// unstick replaces the metadata by an edit, which alone can, if it is not as wanted.
func (c *claim) unstick(ctx context.Context, stored, want record) error {
	if maps.Equal(stored.Metadata, want.Metadata) {
		return nil
	}
	err := c.session.edit(ctx, c.service, want, want.Metadata)
	if err == nil {
		stored, err = c.session.fetch(ctx, c.service, want)
	}
	if err != nil {
		return fmt.Errorf("cannot replace the metadata that r-nacos keeps for this address: %w", err)
	}
	if difference := stored.Metadata.firstDifference(want.Metadata); difference != "" {
		return errors.Join(fmt.Errorf("%w: %s: start r-nacos with RNACOS_NAMING_INSTANCE_METADATA_PERSISTENCE_ENABLE=false",
			registration.ErrInvalid, difference), c.withdraw(ctx))
	}
	return nil
}
