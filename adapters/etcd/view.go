package etcd

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/record"
)

var errKeysDeleted = errors.New("all of the service's keys were deleted")

// view turns one service's keys, in every format that is read, into its instances.
type view struct {
	service string
	folder  string
	formats []format
	own     *record.Table
	foreign map[string]registration.Instance // by key
	merged  bool                             // the last list sent had foreign records to consider
}

func newView(keys layout, service string) *view {
	return &view{
		service: service, folder: keys.folderOf(service), formats: keys.read,
		own: record.NewTable(), foreign: map[string]registration.Instance{},
	}
}

func (v *view) spans() []span {
	spans := []span{under(v.folder)}
	for _, f := range v.formats {
		if keys := under(f.folderOf(v.service)); !slices.Contains(spans, keys) {
			spans = append(spans, keys)
		}
	}
	return spans
}

// load reads every key at one revision, which it returns.
func (v *view) load(ctx context.Context, c *conn) (int64, error) {
	var reads []clientv3.Op
	for _, keys := range v.spans() {
		reads = append(reads, clientv3.OpGet(keys.key, clientv3.WithRange(keys.end)))
	}
	response, err := c.kv.Txn(ctx).Then(reads...).Commit()
	if err != nil {
		return 0, err
	}
	for _, read := range response.Responses {
		for _, kv := range read.GetResponseRange().Kvs {
			v.set(string(kv.Key), kv.Value)
		}
	}
	return response.Header.Revision, nil
}

func (v *view) apply(events []*mvccpb.Event, sink registry.Sink) error {
	for _, event := range events {
		key := string(event.Kv.Key)
		if event.Type == mvccpb.DELETE && key == v.folder+anchorKey {
			return errKeysDeleted
		}
		v.set(key, event.Kv.Value)
	}
	if v.merged || len(v.foreign) > 0 {
		sink.Replace(v.instances())
	} else {
		v.own.Flush(sink)
	}
	return nil
}

// expires reports whether the events delete a listed record that no owner has removed.
func (v *view) expires(events []*mvccpb.Event) bool {
	byOwner := map[int64]bool{}
	for _, event := range events {
		if string(event.Kv.Key) == v.folder+anchorKey {
			byOwner[event.Kv.ModRevision] = true
		}
	}
	return slices.ContainsFunc(events, func(event *mvccpb.Event) bool {
		key := string(event.Kv.Key)
		_, foreign := v.foreign[key]
		own := strings.HasPrefix(key, v.folder+instancesFolder)
		return event.Type == mvccpb.DELETE && (own || foreign) && !byOwner[event.Kv.ModRevision]
	})
}

// set takes a key's value, which is empty if it was deleted.
func (v *view) set(key string, value []byte) {
	if id, ok := strings.CutPrefix(key, v.folder+instancesFolder); ok {
		v.own.Record(v.service, id, value)
		return
	}
	if id, ok := strings.CutPrefix(key, v.folder+overridesFolder); ok {
		v.own.Override(id, value)
		return
	}
	delete(v.foreign, key)
	for _, f := range v.formats {
		name, ok := strings.CutPrefix(key, f.folderOf(v.service))
		if !ok || strings.HasPrefix(name, copyMark) || len(value) > record.MaxBytes {
			continue
		}
		if instance, err := f.decode(v.service, value); err == nil {
			v.foreign[key] = instance
			return
		}
	}
}

// instances counts each process once: of the records with one ID or address,
// Rollcall's own stands, and then the one that says the most.
func (v *view) instances() []registration.Instance {
	instances := v.own.Instances()
	if v.merged = len(v.foreign) > 0; !v.merged {
		return instances
	}
	ids, addresses := map[string]bool{}, map[string]bool{}
	count := func(i registration.Instance) {
		ids[i.ID], addresses[i.Addr()], addresses[i.AddrOf(registration.PortGRPC)] = true, true, true
	}
	for _, instance := range instances {
		count(instance)
	}
	detail := func(key string) int { return len(v.foreign[key].Ports) + len(v.foreign[key].Metadata) }
	keys := slices.Sorted(maps.Keys(v.foreign))
	slices.SortStableFunc(keys, func(a, b string) int { return detail(b) - detail(a) })
	for _, key := range keys {
		if i := v.foreign[key]; !ids[i.ID] && !addresses[i.Addr()] && !addresses[i.AddrOf(registration.PortGRPC)] {
			count(i)
			instances = append(instances, v.own.Overridden(i))
		}
	}
	return instances
}
