package nacos

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// On Alibaba's server an operator's edit lies over the owner's record, and stays with the
// address for a minute or two after the owner has left. It holds enabled, the weight, and,
// from the console, a copy of all the metadata. So the owner states its status through
// healthy, which no edit covers, and reads its metadata back.

// echoTime is how long to wait for a change to be pushed, which takes half a second.
// An instance that an operator has disabled never is.
const echoTime = 1500 * time.Millisecond

func (c *claim) putOnAlibaba(ctx context.Context, instance registration.Instance, want record) error {
	repair := instance.Equal(c.instance)
	if !repair {
		c.instance, c.away = instance, false
		c.stamp = stamp{max(time.Now().UnixMicro(), c.stamp.written+1), instance.Status.String()}
	}
	want.InstanceID = c.stamp.instanceID(instance.ID)
	if c.away {
		return nil
	}
	if repair && c.admitted {
		return c.register(ctx, want) // After an outage the server has enough to do.
	}

	f, err := c.session.subscribe(ctx, c.service)
	if errors.Is(err, registry.ErrDenied) && !isLoginFailure(err) {
		return c.register(ctx, want) // The account may only write.
	} else if err != nil {
		return err
	}
	defer f.close()
	if !c.admitted {
		trial := want
		trial.Healthy, trial.InstanceID = false, stamp{c.stamp.written, stateTrial}.instanceID(instance.ID)
		if err := c.registerAndReview(ctx, f, trial); err != nil {
			return err
		}
		c.admitted = true
		if c.away {
			return nil
		}
		if c.checked == nil { // It is hidden, so there is no echo to wait for.
			return c.register(ctx, want)
		}
	}
	return c.registerAndReview(ctx, f, want)
}

func (c *claim) registerAndReview(ctx context.Context, f *feed, r record) error {
	if err := c.register(ctx, r); err != nil {
		return err
	}
	shown, err := c.await(ctx, f, func(record) bool { return true })
	if shown == nil {
		return err
	}
	return c.review(ctx, f, *shown)
}

// supervise reviews the record at each change of the service, for as long as that may matter.
func (c *claim) supervise(ctx context.Context) error {
	settled := func() bool { return c.listed == nil || c.listed.Healthy && maps.Equal(c.listed.Metadata, c.checked) }
	if settled() {
		return nil
	}
	f, err := c.session.subscribe(ctx, c.service)
	if errors.Is(err, registry.ErrDenied) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.close()
	for !settled() {
		hosts, err := f.next(ctx)
		if shown := hosts.find(c.listed); shown != nil {
			err = c.review(ctx, f, *shown)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// review acts on how callers see the record.
func (c *claim) review(ctx context.Context, f *feed, shown record) error {
	c.noteWeight(shown.Weight, c.listed.Weight)
	if !maps.Equal(c.listed.Metadata, c.checked) {
		if err := c.uncover(ctx, f, shown); err != nil {
			if ctx.Err() == nil && c.session.life.Err() == nil {
				c.admitted = false
				_ = c.withdraw(ctx) // If this fails, it has ended the session.
			}
			return err
		}
		c.checked = c.listed.Metadata
	}
	if shown.Healthy && !c.listed.Healthy && c.instance.Status != registration.StatusUp {
		c.log.Info("leaving the list while not up: past its protection threshold, Nacos shows the instance as healthy")
		c.away = true
		return c.withdraw(ctx)
	}
	return nil
}

// uncover clears the metadata of an operator's edit, if that differs from the owner's.
func (c *claim) uncover(ctx context.Context, f *feed, shown record) error {
	sent := c.listed.Metadata
	difference := shown.Metadata.firstDifference(sent)
	if difference == "" {
		return nil
	}
	err := c.session.edit(ctx, c.service, shown, metadata{})
	if err == nil {
		var corrected *record
		corrected, err = c.await(ctx, f, func(r record) bool { return maps.Equal(r.Metadata, sent) })
		if corrected != nil {
			c.log.Warn("cleared the metadata that an edit in Nacos had left at this address", "difference", difference)
			return nil
		}
	}
	if err == nil {
		err = errors.New("the change did not show")
	}
	return fmt.Errorf("%s, because of an earlier edit in Nacos: empty the instance's metadata in the console, "+
		"or use an account that may edit instances: %w", difference, err)
}

// await returns the record once callers see it as wanted, or nil if they do not in time.
func (c *claim) await(ctx context.Context, f *feed, wanted func(record) bool) (*record, error) {
	echo, cancel := context.WithTimeout(ctx, echoTime)
	defer cancel()
	for {
		hosts, err := f.next(echo)
		if err != nil {
			return nil, errors.Join(ctx.Err(), context.Cause(c.session.life))
		}
		if shown := hosts.find(c.listed); shown != nil && wanted(*shown) {
			return shown, nil
		}
	}
}

// find returns the list's view of a record with a stamp, or nil.
func (l hostList) find(own *record) *record {
	written := []byte(strconv.FormatInt(parseStamp(own.InstanceID).written, 10))
	for _, text := range l {
		if !bytes.Contains(text, written) {
			continue
		}
		if r, err := parseRecord(text); err == nil && r.InstanceID == own.InstanceID && r.Enabled {
			return &r
		}
	}
	return nil
}
