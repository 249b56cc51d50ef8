package browsertest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rollcall/rollcall/cmd/rollcall/internal/ui/internal/scene"
	"github.com/rollcall/rollcall/registration"
)

const fleetSize, restarts = 10_000, 1_000

// bigFleet is 10,000 instances, spread over some number of services.
type bigFleet struct {
	*scene.Scene
	services int
}

func newBigFleet(t testing.TB, services int) bigFleet {
	f := bigFleet{scene.New(t), services}
	for n := range fleetSize {
		f.Put(f.instance(n, "1"))
	}
	f.Serve("")
	return f
}

func (f bigFleet) instance(n int, version string) registration.Instance {
	i := scene.Instance(fmt.Sprintf("service-%03d", n%f.services), n, version, fmt.Sprint("zone-", n%3))
	i.Metadata["team"], i.Metadata["pod"] = "storefront", fmt.Sprintf("pod-%05d", n)
	return i
}

// restart replaces 1,000 instances by a new version at new addresses.
func (f bigFleet) restart(over time.Duration) {
	began := time.Now()
	for n := range restarts {
		f.Remove(f.instance(n, "1"))
		f.Put(f.instance(fleetSize+n, "2"))
		time.Sleep(time.Until(began.Add(over * time.Duration(n) / restarts)))
	}
}

func TestLargeFleet(t *testing.T) {
	b, f := newTab(t), newBigFleet(t, 500)
	b.open(f.URL)
	b.shows("#range", "1–50 of 10,000")
	b.click("#next")
	b.shows("#range", "51–100 of 10,000")
	f.restart(0)
	b.press("/version=2")
	b.shows("#range", "1–50 of 1,000")
	b.shows("#service-count", "|500|")
	if nodes := evaluate[int](b, "document.querySelectorAll('*').length"); nodes > 5000 {
		t.Errorf("the page has %d elements", nodes)
	}
}

// searchScript types a search, and gives the milliseconds until its result has been painted.
const searchScript = `new Promise(done => {
	const [search, range] = ['search', 'range'].map(id => document.getElementById(id)), began = performance.now();
	search.value = %q;
	search.dispatchEvent(new Event('input'));
	const check = () => range.textContent.startsWith(%q) ? setTimeout(() => done(performance.now() - began)) : requestAnimationFrame(check);
	requestAnimationFrame(check);
})`

// BenchmarkSmallFleet times the first load of three instances.
func BenchmarkSmallFleet(bench *testing.B) {
	b, s := newTab(bench), scene.New(bench)
	for n := range 3 {
		s.Put(scene.Instance("orders", n, "1", "a"))
	}
	s.Serve("")
	b.reportLoad(bench, s.URL, "of 3")
}

func (b tab) reportLoad(bench *testing.B, url, wantRange string) {
	began := time.Now()
	b.open(url)
	b.shows("#range", wantRange)
	bench.ReportMetric(float64(time.Since(began).Milliseconds()), "load-ms")
	bench.ReportMetric(0, "ns/op")
}

// BenchmarkLargeFleet times the first load, and searches that narrow the page to one
// instance and widen it to all, while 1,000 instances restart in 10 s.
func BenchmarkLargeFleet(bench *testing.B) {
	for _, services := range []int{1, 500} {
		bench.Run(fmt.Sprint("services=", services), func(bench *testing.B) {
			b, f := newTab(bench), newBigFleet(bench, services)
			b.reportLoad(bench, f.URL, "of 10,000")

			done := make(chan struct{})
			go func() { defer close(done); f.restart(10 * time.Second) }()
			var searches []float64
			for began := time.Now(); time.Since(began) < 9*time.Second; time.Sleep(200 * time.Millisecond) {
				searches = append(searches, evaluate[float64](b, fmt.Sprintf(searchScript, "pod-09999", "1–1 of")),
					evaluate[float64](b, fmt.Sprintf(searchScript, "storefront", "1–50 of")))
			}
			evaluate[float64](b, fmt.Sprintf(searchScript, "pod-10999", ""))
			<-done
			began := time.Now()
			b.shows("#instances tbody", "pod-10999")
			bench.ReportMetric(float64(time.Since(began).Milliseconds()), "last-change-ms")
			slices.Sort(searches)
			bench.ReportMetric(searches[len(searches)/2], "search-median-ms")
			bench.ReportMetric(slices.Max(searches), "search-worst-ms")
		})
	}
}
