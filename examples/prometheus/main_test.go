package main

import (
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"testing"

	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/rollcall/rollcall"
)

func TestScrape(t *testing.T) {
	t.Setenv("ROLLCALL_LISTEN", "127.0.0.1:0")
	t.Setenv("ROLLCALL_REGISTRY", "local://"+filepath.Join(t.TempDir(), "registry"))
	var node *rollcall.Node
	app := fxtest.New(t, service, fx.Populate(&node), fx.NopLogger).RequireStart()
	defer app.RequireStop()
	own, err := node.Auto().Registration()
	if err != nil {
		t.Fatal(err)
	}
	get := func(path string) []byte {
		res, err := http.Get(own.URI().String() + path)
		if err != nil {
			t.Fatal(err)
		}
		defer res.Body.Close()
		body, err := io.ReadAll(res.Body)
		if err != nil || res.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s %s %v", path, res.Status, body, err)
		}
		return body
	}

	get("/relay")
	get("/relay")
	scraped := get("/metrics")
	for _, want := range []string{
		`http_client_request_duration_seconds_count{http_request_method="GET",http_response_status_code="200",server_address="clock"} 2`,
		`rollcall_call_duration_seconds_count{rollcall_protocol="http",server_address="clock"} 2`,
		`rollcall_instance_count{rollcall_protocol="http",rollcall_state="healthy",server_address="clock"} 1`,
		`rollcall_list_staleness_seconds{rollcall_protocol="http",server_address="clock"} 0`,
		`rollcall_registration_status{rollcall_registry="local.*",rollcall_state="up"} 1`,
		`rollcall_ready 1`,
	} {
		if !regexp.MustCompile(`(?m)^` + want + `$`).Match(scraped) {
			t.Fatalf("no %s in:\n%s", want, scraped)
		}
	}
}
