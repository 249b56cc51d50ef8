package redis

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/registry/record"
)

func TestOnlyTheNextChangeRemovesAnInstance(t *testing.T) {
	now := time.Now()
	for name, test := range map[string]struct {
		change          change
		inStep, removes bool
	}{
		"next":                {change{Epoch: "a", Version: 6, Now: now.UnixMilli()}, true, true},
		"already in the list": {change{Epoch: "a", Version: 5, Now: now.UnixMilli()}, true, false},
		"after a gap":         {change{Epoch: "a", Version: 7, Now: now.UnixMilli()}, false, false},
		"expired in recovery": {change{Epoch: "a", Version: 6, Now: now.UnixMilli(), Expired: true}, false, false},
		"after a wipe":        {change{Epoch: "b", Version: 6, Now: now.UnixMilli()}, false, false},
		"after a clock leap":  {change{Epoch: "a", Version: 6, Now: now.Add(time.Hour).UnixMilli()}, false, false},
	} {
		v := &view{service: "pay", table: record.NewTable(), epoch: "a", version: 5, serverTime: now, ownTime: now}
		v.set("one", `{"host":"127.0.0.1","port":80}`, "")
		test.change.ID = "one"
		inStep := v.take(news{change: &test.change}, true)
		if removed := len(v.table.Instances()) == 0; inStep != test.inStep || removed != test.removes {
			t.Errorf("%s: in step %t, removed %t", name, inStep, removed)
		}
	}
}
