package nacos

import (
	"context"
	"errors"
	"fmt"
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
	if !want.Healthy {
		c.saveMarks(ctx, want)
		// An earlier connection's record may linger, and must be taken over before it can be removed.
		if err := c.register(ctx, hidden(want)); err != nil {
			return err
		}
		return c.withdraw(ctx)
	}

	stored, exists, err := c.readMarks(ctx, want)
	if err != nil {
		if refusalOf(err).code == 0 && !isLoginFailure(err) && !errors.Is(err, context.Canceled) {
			c.session.leaveForAnother(err)
		}
		return err
	}
	want.Enabled = !c.marks.disabled
	if c.marks.weighed {
		c.noteWeight(c.marks.weight, want.Weight)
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

// saveMarks is readMarks ahead of a removal, which matters more and must not wait long for HTTP.
func (c *claim) saveMarks(ctx context.Context, at record) {
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if _, _, err := c.readMarks(brief, at); err != nil {
		c.inferMarks(ctx, at)
	}
}

// inferMarks takes the marks from the callers' list, which omits a record that is disabled.
func (c *claim) inferMarks(ctx context.Context, at record) {
	answer, err := c.session.call(ctx, "ServiceQueryRequest", request{service: c.service})
	if err != nil || answer.ServiceInfo == nil {
		return // Nor will the removal work, and the record goes with the connection.
	}
	for _, text := range answer.ServiceInfo.Hosts {
		if shown, err := parseRecord(text); err == nil && shown.IP == at.IP && shown.Port == at.Port {
			c.marks = marksOf(shown)
			return
		}
	}
	if c.listed != nil && c.listed.Healthy {
		c.marks = marksOf(*c.listed)
		c.marks.disabled = true
	}
}
