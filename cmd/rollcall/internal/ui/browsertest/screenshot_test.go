package browsertest

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/rollcall/rollcall/cmd/rollcall/internal/ui/internal/scene"
	"github.com/rollcall/rollcall/registration"
)

var (
	screenshot = flag.String("screenshot", "", "write a picture of the page to this file")
	scheme     = flag.String("scheme", "light", "of the picture: light or dark")
)

// TestScreenshot makes the manual's picture: a made-up fleet in the middle of a deploy.
func TestScreenshot(t *testing.T) {
	if *screenshot == "" {
		t.Skip("runs with -screenshot FILE")
	}
	b, s := newTab(t), scene.New(t)
	n, fleet := 0, map[string][]registration.Instance{}
	add := func(service, version string, count int) {
		for range count {
			n++
			i := scene.Instance(service, n*37%900, version, "eu-west-1"+string(rune('a'+n%3)))
			i.Metadata["runtime"] = "go"
			if version == "2.4.0" {
				i.Metadata["lane"] = "canary"
			}
			fleet[service] = append(fleet[service], i)
			s.Put(i)
		}
	}
	for at, service := range []string{"accounts", "cart", "catalog", "checkout", "gateway", "inventory", "notifications", "orders", "payments", "pricing", "search", "shipping"} {
		add(service, "2.3.1", []int{6, 8, 12, 9, 4, 27, 3, 18, 6, 5, 10, 4}[at])
	}
	s.Serve("nacos://nacos.internal:8848")
	b.prefer(*scheme)
	b.open(s.URL + "#service=inventory")
	b.shows("#range", "of 27")
	s.SetStatus(fleet["search"][0], registration.StatusDown)
	s.SetStatus(fleet["payments"][0], registration.StatusOutOfService)
	inventory := fleet["inventory"]
	heavy := inventory[6]
	heavy.Weight = registration.WeightOf(2)
	for _, step := range []func(){
		func() { s.Put(heavy) },
		func() { add("inventory", "2.4.0", 5) },
		func() { s.Remove(inventory[0]); s.Remove(inventory[1]) },
		func() { s.SetStatus(inventory[7], registration.StatusDown) },
		func() { s.SetStatus(inventory[8], registration.StatusOutOfService) },
	} {
		time.Sleep(1500 * time.Millisecond)
		step()
	}
	b.shows("#timeline", fmt.Sprint("out of service ", inventory[8].Addr()))
	if err := os.WriteFile(*screenshot, run(b, chromedp.CaptureScreenshot()), 0o644); err != nil {
		t.Fatal(err)
	}
}
