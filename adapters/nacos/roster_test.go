package nacos

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/rollcall/rollcall/registration"
)

func listOf(records ...string) (hosts hostList) {
	for _, text := range records {
		hosts = append(hosts, json.RawMessage(text))
	}
	return hosts
}

// Records of this form are in users' registries, and every release must read them.
func TestStoredRecords(t *testing.T) {
	got := (&roster{service: "pay"}).update(listOf(
		`{"instanceId":"blue#rollcall:1700000000000000:OUT_OF_SERVICE:later","ip":"[::1]","port":80,"weight":1.0000001,`+
			`"healthy":true,"clusterName":"HZ","metadata":{"rollcall_id":"blue","secure":"true","IPv6":null}}`,
		`{"instanceId":"new#rollcall:1700000000000001:TRIAL","ip":"127.0.1.2","port":80}`,
		`{"ip":"127.0.1.3","port":"eighty"}`,
		`{"ip":"127.0.1.4","port":80,"metadata":{"version":[1]}}`,
		`{"ip":"127.0.1.5","port":80,"healthy":false,"metadata":null}`,
	))
	want := []registration.Instance{
		{ID: "blue", Service: "pay", Host: "::1", Port: 80, Secure: true, Status: registration.StatusOutOfService, Metadata: map[string]string{ClusterKey: "HZ"}},
		{ID: "pay-127.0.1.5-80", Service: "pay", Host: "127.0.1.5", Port: 80, Status: registration.StatusDown},
	}
	if !slices.EqualFunc(got, want, registration.Instance.Equal) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestLaterRecordOfAnAddressWinsWithoutStamps(t *testing.T) {
	java := func(version string) string {
		return `{"ip":"127.0.1.1","port":80,"metadata":{"version":"` + version + `"}}`
	}
	for _, versions := range [][2]string{{"1", "2"}, {"2", "1"}} {
		old, later := java(versions[0]), java(versions[1])
		r := roster{service: "pay"}
		r.update(listOf(old))
		for _, hosts := range []hostList{listOf(old, later), listOf(later, old), listOf(later)} {
			if got := r.update(hosts); len(got) != 1 || got[0].Metadata["version"] != versions[1] {
				t.Errorf("got %+v, want only version %s", got, versions[1])
			}
		}
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(`{"instanceId":"a#rollcall:1:UP","ip":"[::1]","port":80,"weight":2,"metadata":{"weight":"3","a":null}}`)
	f.Add(`null`)
	f.Fuzz(func(t *testing.T, text string) {
		got := (&roster{service: "pay"}).update(listOf(text, `{"ip":"sound","port":80}`))
		if !slices.ContainsFunc(got, func(i registration.Instance) bool { return i.Host == "sound" }) {
			t.Errorf("%q hid another record", text)
		}
	})
}

// BenchmarkPush times a push in which one instance has changed, from its bytes to the instances.
func BenchmarkPush(b *testing.B) {
	for _, size := range []int{10, 10_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			var pushes [2][]byte
			for version := range pushes {
				hosts := listOf(fmt.Sprintf(`{"ip":"127.0.1.1","port":80,"metadata":{"version":"%d"}}`, version))
				for port := 1; port < size; port++ {
					hosts = append(hosts, fmt.Appendf(nil, `{"instanceId":"127.0.1.2#%d#DEFAULT#DEFAULT_GROUP@@pay","ip":"127.0.1.2","port":%[1]d,`+
						`"weight":1.0,"healthy":true,"enabled":true,"clusterName":"DEFAULT","metadata":{"version":"1","zone":"a"}}`, port))
				}
				pushes[version], _ = json.Marshal(message{ServiceInfo: &serviceInfo{Hosts: hosts}})
			}
			r := roster{service: "pay"}
			for b.Loop() {
				var push message
				if err := json.Unmarshal(pushes[r.lists%2], &push); err != nil || len(r.update(push.ServiceInfo.Hosts)) != size {
					b.Fatal(err)
				}
			}
		})
	}
}
