package dns

import "testing"

// Without servers a look-up would go to the machine's, so only the names are tested.
func TestNames(t *testing.T) {
	for _, c := range []struct {
		options       options
		service, want string
	}{
		{options{}, "pay", "pay"},
		{options{}, "example.test", ""},
		{options{}, "::1", ""},
		{options{}, "localhost", ""},
		{options{Suffix: ".svc.test"}, "pay.shop", "pay.shop.svc.test."},
		{options{Name: "{service}"}, "pay.shop", "pay.shop"},
		{options{Name: "{service}-headless", Servers: []string{"127.0.0.1"}}, "pay", "pay-headless."},
	} {
		if got, err := c.options.nameOf(c.service); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s with %+v gave %q, %v", c.service, c.options, got, err)
		}
	}
}
