package browsertest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rollcall/rollcall/cmd/rollcall/internal/ui/internal/scene"
	"github.com/rollcall/rollcall/registration"
)

func TestPageFollowsTheRegistry(t *testing.T) {
	b, s := newTab(t), scene.New(t)
	s.Serve("staging")
	b.open(s.URL)
	b.shows("#no-instances", "No instance is registered.")

	a, c, d := scene.Instance("orders", 1, "1.9", "a"), scene.Instance("orders", 2, "1.10", "b"), scene.Instance("orders", 3, "1.10", "b")
	s.Put(a, c, d, scene.Instance("billing", 4, "3", "a"))
	b.shows("#services button", "|All services 4|billing 1|orders 3|")
	b.click("#services button:last-child")
	s.SetStatus(c, registration.StatusOutOfService)
	b.shows("#grid tr", "|Version a b|1.10 – 1 / 2|1.9 1 –|")
	b.shows("#timeline li", "1 instance taken out of service 10.4.0.12:8080")
	b.click("#grid tbody tr:first-child td:last-child button")
	b.shows("#range", "1–2 of 2")
	b.click("#statuses button:last-child")
	b.shows("#range", "1–1 of 1")
	b.shows("#instances tbody tr", "|10.4.0.12:8080 Out of service 1.10 b 1|")
	b.click("#clear")

	s.Cut()
	b.shows("#banner", "connection refused")
	b.shows("#note", "Stale for")
	b.shows("#range", "1–3 of 3")
	s.Remove(d)
	s.Restore()
	b.shows("#connection", "Live")
	b.shows("#instances tbody tr", "10.4.0.13:8080 Upkept")
	b.shows("#note", "have yet to register again")
	b.shows("#timeline b", "|The registry is back|The registry cannot be read|orders|")

	s.Stop()
	b.shows("#banner", "rollcall ui does not answer")
}

func TestKeyboardAndThemes(t *testing.T) {
	b, s := newTab(t), scene.New(t)
	second := scene.Instance("orders", 2, "1", "b")
	s.Put(scene.Instance("billing", 0, "1", "a"), scene.Instance("orders", 1, "1", "a"), second)
	s.Serve("")
	b.open(s.URL)
	b.shows("#range", "of 3")

	b.press("/ord")
	b.shows("#services button", "|All services 2|orders 2|")
	b.press(kb.ArrowDown + kb.ArrowDown + kb.Enter)
	b.shows("#heading", "|orders|")
	b.press(strings.Repeat(kb.Tab, 7) + kb.ArrowDown) // Past four statuses and two cells.
	b.shows(":focus", "|10.4.0.12:8080|")
	s.SetStatus(second, registration.StatusDown)
	s.Put(scene.Instance("orders", 0, "1", "a"))
	b.shows("#range", "of 3")
	b.press(kb.Enter)
	b.shows("#details", "Status Down")
	b.press(kb.Escape)
	b.shows(":focus", "|10.4.0.12:8080|")

	for scheme, want := range map[string]string{"light": "rgb(245, 246, 249)", "dark": "rgb(15, 18, 24)"} {
		b.prefer(scheme)
		if got := evaluate[string](b, "getComputedStyle(document.body).backgroundColor"); got != want {
			t.Errorf("the %s background is %s", scheme, got)
		}
	}
}

func TestMarkupStaysText(t *testing.T) {
	const markup = `<img src=x onerror=window.ran=1>`
	b, s := newTab(t), scene.New(t)
	s.Serve(markup)
	b.open(s.URL)
	b.shows("#connection", "Live")
	i := scene.Instance("<marquee>", 1, markup, markup)
	i.ID, i.Metadata[markup], i.Metadata["escapes"], i.Metadata["__proto__"] = markup, markup, "\x1b[2J\u202eevil", "kept"
	s.Put(i)
	b.shows("#services", "<marquee> 1")
	b.click("#services button:last-child")
	for _, part := range []string{"#title", "#grid thead", "#grid tbody", "#instances", "#timeline"} {
		b.shows(part, markup)
	}
	b.click("#instances button")
	b.shows("#details-heading", markup)
	b.shows("#metadata", `__proto__ kept escapes \u001b[2J\u202eevil`)
	if evaluate[bool](b, `'ran' in window || document.querySelectorAll('img, marquee').length !== 1`) {
		t.Error("text became markup")
	}
	if got := evaluate[string](b, `try { document.body.innerHTML = '<b>'; 'allowed' } catch (e) { e.name }`); got != "TypeError" {
		t.Errorf("writing markup is %s", got)
	}
}

func TestOtherSitesAreKeptOut(t *testing.T) {
	b, s := newTab(t), scene.New(t)
	s.Serve("")
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><a href=%q>link</a>`, s.URL)
	}))
	defer other.Close()
	named := func(url string) string { return strings.Replace(url, "127.0.0.1", "site.test", 1) }
	// Each try is also made on something that allows it, to show that it can succeed.
	tries := `(async page => {
		const loads = (tag, src) => new Promise(done => document.body.append(
			Object.assign(document.createElement(tag), {src, onload: () => done(true), onerror: () => done(false)})));
		const fetches = mode => fetch(page + 'view', {mode}).then(() => true, () => false);
		return [await fetches('cors'), await fetches('no-cors'), await loads('img', page + 'icon.svg')].join();
	})(%q)`
	b.open(s.URL)
	if got := evaluate[string](b, fmt.Sprintf(tries, s.URL)); got != "true,true,true" {
		t.Errorf("the page itself gets %s", got)
	}
	for _, site := range []string{other.URL, named(other.URL)} {
		b.open(site)
		if got := evaluate[string](b, fmt.Sprintf(tries, s.URL)); got != "false,false,false" {
			t.Errorf("%s gets %s", site, got)
		}
		if framed(b, s.URL) || !framed(b, other.URL) {
			t.Errorf("%s can frame the page, or nothing at all", site)
		}
	}
	if _, err := chromedp.RunResponse(b.ctx, chromedp.Click(chromedp.CSS("a"))); err != nil {
		t.Fatal(err)
	}
	b.shows("body", "does not answer to other sites")

	b.open(named(s.URL)) // What DNS rebinding comes to.
	b.shows("body", "answers only to localhost")
}

// framed reports whether the open site gets the URL's document into a frame.
func framed(b tab, url string) bool {
	b.Helper()
	evaluate[bool](b, fmt.Sprintf(`new Promise(done => document.body.append(
		Object.assign(document.createElement('iframe'), {src: %q, onload: () => done(true)})))`, url))
	tree, err := chromedp.Call(b.ctx, page.GetFrameTree, cdp.Empty{})
	if err != nil {
		b.Fatal(err)
	}
	frames := tree.FrameTree.ChildFrames
	return len(frames) > 0 && strings.HasPrefix(frames[len(frames)-1].Frame.URL, url)
}
