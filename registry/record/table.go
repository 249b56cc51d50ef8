package record

import (
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// Table joins one service's instances with their overrides, which arrive in any
// order, and remembers what has changed. It is for one goroutine.
type Table struct {
	instances map[string]registration.Instance
	overrides map[string]Override
	changed   map[string]struct{}
}

// NewTable returns an empty table.
func NewTable() *Table {
	return &Table{instances: map[string]registration.Instance{}, overrides: map[string]Override{}}
}

// Put adds or replaces an instance.
func (t *Table) Put(instance registration.Instance) {
	t.touch(instance.ID)
	t.instances[instance.ID] = instance
}

// Record sets an instance from the bytes stored for a service and ID. Nil, or bytes
// that cannot be read, mean none. The key decides which instance it is, not the bytes.
func (t *Table) Record(service, id string, stored []byte) {
	instance, err := Decode(stored)
	if err != nil || id == "" {
		t.Remove(id)
		return
	}
	instance.Service, instance.ID = service, id
	t.Put(instance)
}

// Remove removes an instance. Its override stays.
func (t *Table) Remove(id string) {
	if _, ok := t.instances[id]; ok {
		t.touch(id)
		delete(t.instances, id)
	}
}

// Override sets an instance's override from its stored bytes. Nil, or bytes that
// cannot be read, mean none.
func (t *Table) Override(id string, stored []byte) {
	if _, listed := t.instances[id]; listed {
		t.touch(id)
	}
	if override, err := DecodeOverride(stored); err == nil {
		t.overrides[id] = override
	} else {
		delete(t.overrides, id)
	}
}

// Has reports whether the table holds the instance.
func (t *Table) Has(id string) bool {
	_, ok := t.instances[id]
	return ok
}

// Overridden returns an instance that is not in the table with its override applied.
func (t *Table) Overridden(instance registration.Instance) registration.Instance {
	return t.overrides[instance.ID].Apply(instance)
}

// Instances returns the whole list, with overrides applied, and forgets the changes.
func (t *Table) Instances() []registration.Instance {
	t.changed = nil
	instances := make([]registration.Instance, 0, len(t.instances))
	for id, instance := range t.instances {
		instances = append(instances, t.overrides[id].Apply(instance))
	}
	return instances
}

// Flush sends sink what has changed since the last Flush or Instances.
func (t *Table) Flush(sink registry.Sink) {
	var put []registration.Instance
	var removed []string
	for id := range t.changed {
		if instance, ok := t.instances[id]; ok {
			put = append(put, t.overrides[id].Apply(instance))
		} else {
			removed = append(removed, id)
		}
	}
	t.changed = nil
	if len(put)+len(removed) > 0 {
		sink.Change(put, removed)
	}
}

func (t *Table) touch(id string) {
	if t.changed == nil {
		t.changed = map[string]struct{}{}
	}
	t.changed[id] = struct{}{}
}
