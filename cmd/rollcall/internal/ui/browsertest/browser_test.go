package browsertest

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rollcall/rollcall/internal/testserver"
)

const patience = 90 * time.Second

// tab is a browser with one tab. No name resolves in it but site.test, to loopback.
type tab struct {
	testing.TB
	ctx context.Context
}

func newTab(t testing.TB) tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testserver.SystemProgram(t, "chromium", "chromium")), chromedp.DisableGPU,
		chromedp.WindowSize(1360, 800), chromedp.WSURLReadTimeout(patience), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-site-isolation-trials", true), // Or the tab could not see into other sites' frames.
		chromedp.Flag("host-resolver-rules", "MAP site.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	for _, flag := range []string{"disable-background-networking", "disable-component-update", "disable-sync", "disable-quic", "no-proxy-server"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, expire := context.WithTimeout(context.Background(), 3*patience)
	t.Cleanup(expire)
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	b := tab{t, ctx}
	b.do(chromedp.EmulateViewport(1360, 800))
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func run[T any](b tab, action chromedp.Action[T]) T {
	b.Helper()
	result, err := chromedp.Run(b.ctx, action)
	if err != nil {
		b.Fatal(err)
	}
	return result
}

func evaluate[T any](b tab, script string) T {
	b.Helper()
	return run(b, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

func (b tab) open(url string) { b.Helper(); b.do(chromedp.Navigate(url)) }

// press sends each key's text along with its keydown, as a keyboard does, so that a page can prevent it.
func (b tab) press(keys string) {
	b.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		events[0].Text = events[1].Text
		for _, event := range []*input.DispatchKeyEventParams{events[0], events[len(events)-1]} {
			if _, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, *event); err != nil {
				b.Fatal(err)
			}
		}
	}
}

func (b tab) click(selector string) { b.Helper(); b.do(chromedp.Click(chromedp.CSS(selector))) }

// shows waits until the visible text of the selector's matches, with "|" around each, has the wanted part.
func (b tab) shows(selector, want string) {
	b.Helper()
	script := fmt.Sprintf(`'|' + [...document.querySelectorAll(%q)].filter(n => n.checkVisibility())
		.map(n => n.innerText.trim().replace(/\s+/g, ' ')).join('|') + '|'`, selector)
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		got := evaluate[string](b, script)
		if strings.Contains(got, want) {
			return
		}
		if time.Now().After(deadline) {
			b.Fatalf("%s shows %.2000q, want %q", selector, got, want)
		}
	}
}

func (b tab) prefer(scheme string) {
	b.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.Fatal(err)
	}
}
