package main

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/cmd/rollcall/internal/fleet"
	"github.com/rollcall/rollcall/registration"
)

func TestUILeavesOutTheDoctorsTestRecord(t *testing.T) {
	t.Parallel()
	url := localURL(t)
	one, _ := peer(t, "one", "1")
	owner(t, url, one, registration.Instance{Service: fleet.ProbeService, Host: "127.0.0.1", Port: 9})
	page := at(t, url).start("ui")
	page.awaits("http://127.0.0.1:")
	var view []byte
	eventually(t, "the whole list", func() bool {
		res, err := http.Get(strings.TrimSpace(page.String()) + "view")
		must(t, err)
		defer res.Body.Close()
		view, err = io.ReadAll(res.Body)
		return err == nil && strings.Contains(string(view), `"loading":false`)
	})
	result{t, string(view), ""}.says("inventory").omits(fleet.ProbeService)
}
