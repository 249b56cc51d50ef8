package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/adapters/nacos"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/fleet"
	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/internal/masked"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// probeFor returns a record with the service's content that no caller can use: it has
// another name, is down, and points at the discard port of a random loopback address.
func probeFor(own registration.Instance) registration.Instance {
	probe := own.Clone()
	probe.Service, probe.Status = fleet.ProbeService, registration.StatusDown
	probe.Host, probe.Port = fmt.Sprintf("127.%d.%d.%d", 1+rand.N(254), rand.N(256), 1+rand.N(254)), 9
	probe.ID = probe.DefaultID()
	maps.DeleteFunc(probe.Metadata, func(key, value string) bool {
		return strings.HasPrefix(key, "public_") || masked.Value(key, value) != value
	})
	return probe
}

func (v Visit) checkReadBack(ctx context.Context, member *registry.Registry, own registration.Instance) {
	probe := probeFor(own)
	if member.Traits().HidesOutOfService { // r-nacos would hide it. A weight of 0 takes no calls either.
		probe.Status, probe.Weight = registration.StatusUp, registration.WeightOf(0)
	}
	if member.Validate(probe) != nil {
		return // The check of the address has named what the backend cannot store.
	}
	ctx, cancel := context.WithTimeout(ctx, 2*v.Fleet.Timeout)
	defer cancel()
	err := member.Register(ctx, probe)
	if errors.Is(err, registry.ErrDenied) {
		v.Warn("read-back", fmt.Sprintf("not checked, as these credentials may not write %s: %v", probe.Service, err),
			"a service that registers needs the right to write its own name; allow "+probe.Service+" too, or pass --read-only")
		return
	} else if err != nil {
		v.Fail("read-back", err.Error(), "the registry can be read but not written: check its leader, its quota and its log")
		return
	}
	defer v.remove(ctx, member, probe)

	got, err := awaitRecord(ctx, member, probe)
	if err != nil {
		v.Fail("read-back", fmt.Sprintf("%s took a test record, but does not list it: %v", member, err),
			"check that the credentials may read what they write, and that all servers belong to one cluster and datacenter")
	} else if found := differences(probe, got); len(found) > 0 {
		v.Fail("read-back", fmt.Sprintf("%s alters a record: %s", member, strings.Join(found, "; ")),
			"callers would route by the altered values: change them in the config, or turn off the proxy, plug-in or stored metadata that rewrites them")
	} else {
		v.OK("read-back", "a test record reads back from "+member.String()+" as it was written")
	}
}

func (v Visit) remove(ctx context.Context, member *registry.Registry, probe registration.Instance) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), v.Fleet.Timeout)
	defer cancel()
	if err := member.Deregister(ctx, probe); err != nil {
		v.Warn("read-back", err.Error(), "nothing: the test record takes no calls, and expires")
	}
}

func awaitRecord(ctx context.Context, member *registry.Registry, probe registration.Instance) (registration.Instance, error) {
	isProbe := func(i registration.Instance) bool { return i.ID == probe.ID || i.Addr() == probe.Addr() }
	for {
		listed, err := member.List(ctx, probe.Service)
		if at := slices.IndexFunc(listed, isProbe); at >= 0 {
			return listed[at], nil
		}
		if !deadline.Sleep(ctx, 100*time.Millisecond) {
			return probe, errors.Join(err, ctx.Err())
		}
	}
}

func differences(sent, got registration.Instance) (found []string) {
	compare := func(name, wrote, read string) {
		if wrote != read {
			found = append(found, fmt.Sprintf("%s was %.80q and reads back as %.80q", name, wrote, read))
		}
	}
	compare("the ID", sent.ID, got.ID)
	compare("the address", sent.Addr(), got.Addr())
	wrote, read := sent.FlatMetadata(), masked.Metadata(got.FlatMetadata())
	keys := maps.Clone(wrote)
	maps.Copy(keys, read)
	delete(keys, nacos.ClusterKey) // The backend's option cluster adds it.
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		compare(key, wrote[key], read[key])
	}
	return found
}
