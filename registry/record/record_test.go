package record_test

import (
	"fmt"
	"testing"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry/record"
)

// These bytes are in users' registries.
const version1 = `{"v":1,"id":"a","service":"pay","host":"::1","port":8443,"secure":true,"weight":0.5,` +
	`"status":"OUT_OF_SERVICE","metadata":{"version":"1.10"},"ports":{"grpc":9090}}`

func TestVersion1(t *testing.T) {
	want := registration.Instance{
		ID: "a", Service: "pay", Host: "::1", Port: 8443, Secure: true, Weight: registration.WeightOf(0.5),
		Status: registration.StatusOutOfService, Metadata: map[string]string{"version": "1.10"}, Ports: map[string]int{"grpc": 9090},
	}
	if got, err := record.Decode([]byte(version1)); err != nil || !got.Equal(want) {
		t.Errorf("read %+v, %v", got, err)
	}
	if got, err := record.Encode(want); err != nil || string(got) != version1 {
		t.Errorf("wrote %s, %v", got, err)
	}
}

func TestDecodeRefusesWhatCannotBeCalled(t *testing.T) {
	for _, data := range []string{``, `null`, `{"v":2,"host":"h","port":1}`, `{"host":"h"}`, `{"host":"h","port":1,"weight":-1}`, `{"host":"h","port":1,"status":"?"}`} {
		if got, err := record.Decode([]byte(data)); err == nil {
			t.Errorf("%s read as %+v", data, got)
		}
	}
}

func TestLiftingTheMarkKeepsAnOperatorsWeight(t *testing.T) {
	for _, c := range []struct {
		stored string
		out    bool
		want   string
	}{
		{``, true, `{"status":"OUT_OF_SERVICE"}`},
		{`{"status":"OUT_OF_SERVICE"}`, false, ``},
		{`{"status":"OUT_OF_SERVICE","weight":1}`, false, `{"weight":1}`},
	} {
		if got, err := record.SetOutOfService([]byte(c.stored), c.out); string(got) != c.want || err != nil {
			t.Errorf("%s, %t gave %s, %v", c.stored, c.out, got, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(version1))
	f.Fuzz(func(t *testing.T, data []byte) {
		instance, err := record.Decode(data)
		if err != nil {
			return
		}
		encoded, err := record.Encode(instance)
		if again, _ := record.Decode(encoded); err != nil || !again.Equal(instance) {
			t.Errorf("%+v came back as %+v, %v", instance, again, err)
		}
	})
}

func ExampleTable() {
	table := record.NewTable()
	table.Override("a", []byte(`{"weight":0.5}`))
	table.Put(registration.Instance{ID: "a", Service: "pay", Host: "127.0.0.1", Port: 8080, Status: registration.StatusDown})
	for _, instance := range table.Instances() {
		fmt.Println(instance.ID, instance.Weight, instance.Status)
	}
	// Output: a 0.5 DOWN
}
