package local_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/adapters/local"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

const childVariable = "LOCAL_TEST_CHILD_DIR"

// startChild registers pay(1) from another process, and returns a function that kills it.
func startChild(t testing.TB, dir string) (kill func()) {
	t.Helper()
	child := exec.Command(os.Args[0], "-test.run=^TestKilledProcessDisappears$")
	child.Env = append(os.Environ(), childVariable+"="+dir)
	_, inErr := child.StdinPipe()
	out, outErr := child.StdoutPipe()
	must(t, errors.Join(inErr, outErr, child.Start()))
	kill = func() { _, _ = child.Process.Kill(), child.Wait() }
	t.Cleanup(kill)
	if line, err := bufio.NewReader(out).ReadString('\n'); line != "registered\n" {
		t.Fatalf("the child said %q, %v", line, err)
	}
	return kill
}

func TestKilledProcessDisappears(t *testing.T) {
	if dir := os.Getenv(childVariable); dir != "" {
		must(t, open(t, dir).Register(t.Context(), pay(1)))
		fmt.Println("registered")
		_, _ = io.Copy(io.Discard, os.Stdin) // Ends with the parent.
		return
	}
	t.Parallel()
	dir := t.TempDir()
	client := open(t, dir)
	must(t, client.Register(t.Context(), pay(2)))
	sees := follow(t, client)
	kill := startChild(t, dir)
	sees(1, 2)
	kill()
	if listed, err := client.List(t.Context(), "pay"); err != nil || len(listed) != 1 {
		t.Errorf("right after the kill, the list is %v, %v", listed, err)
	}
	sees(2)

	kill = startChild(t, dir)
	sees(1, 2)
	kill() // This time the watch has to find out by itself.
	sees(2)
}

func TestLeftoversAreSwept(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	startChild(t, dir)()
	living := open(t, dir)
	must(t, living.Register(t.Context(), pay(2)))
	must(t, living.SetOutOfService(t.Context(), pay(1), true))
	must(t, os.WriteFile(filepath.Join(filepath.Dir(files(t, dir, "*")[0]), "half.tmp"), nil, 0o600))
	for _, path := range files(t, dir, "*") {
		must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
	}
	open(t, dir)
	for pattern, want := range map[string]int{"*": 3, "*.json": 1, "*.lock": 1, "*.override": 1} {
		if got := files(t, dir, pattern); len(got) != want {
			t.Errorf("want %d of %s, got %q", want, pattern, got)
		}
	}
	follow(t, living)(2)
}

func TestDamageIsRepaired(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		pattern string
		damage  func(path string) error
	}{
		"lock deleted":   {"*.lock", os.Remove},
		"record deleted": {"*.json", os.Remove},
		"record garbled": {"*.json", func(path string) error { return os.WriteFile(path, []byte("{"), 0o600) }},
		"folder moved":   {"*.json", func(path string) error { return os.Rename(filepath.Dir(path), filepath.Dir(path)+".old") }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			// The test plays the owner's loop, as a repair that came at once would leave no trace to wait for.
			owner, _ := open(t, dir).Driver().(registry.Writer)
			instance := pay(1)
			instance.ID = instance.DefaultID()
			must(t, owner.Put(t.Context(), instance))
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			updates, err := open(t, dir).Watch(ctx, "pay")
			must(t, err)
			await := func(fresh bool) {
				for snapshot := range updates {
					if snapshot.Len() != 1 {
						t.Fatal("callers lost the instance while its owner lived")
					}
					if snapshot.StaleSince.IsZero() == fresh {
						return
					}
				}
				t.Fatalf("never saw a list with fresh = %t", fresh)
			}
			await(true)
			must(t, c.damage(files(t, dir, c.pattern)[0]))
			await(false)
			if err := owner.Hold(ctx, instance); ctx.Err() != nil {
				t.Fatalf("the owner never noticed: %v", err)
			}
			must(t, owner.Put(ctx, instance))
			await(true)
		})
	}
}

func TestOldProcessCannotRemoveItsSuccessor(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	old, successor := open(t, dir), open(t, dir)
	sees := follow(t, successor)
	for port, owner := range []*registry.Registry{old, successor} {
		instance := pay(port + 1)
		instance.ID = "same"
		must(t, owner.Register(t.Context(), instance))
		sees(port + 1)
	}
	must(t, old.Close(t.Context()))
	must(t, successor.Register(t.Context(), pay(3)))
	sees(2, 3)
}

func TestNamesSuitEveryFileSystem(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	client := open(t, dir)
	names := []string{"pay", "Pay", "con", "a:b|c<", "\u00e9", "e\u0301", strings.Repeat("x", registration.MaxNameBytes)}
	for _, name := range names {
		must(t, client.Register(t.Context(), registration.Instance{Service: name, ID: name, Host: "127.0.0.1", Port: 1}))
	}
	for _, path := range files(t, dir, "*.json") {
		if name := filepath.Base(path); len(name) > 143 || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_-.") != "" {
			t.Errorf("%q is not a portable file name", name)
		}
	}
	if services, err := client.Services(t.Context()); err != nil || len(services) != len(names) {
		t.Errorf("the services are %q, %v", services, err)
	}
}

// Linux gives a user 128 file watchers by default.
func TestManyServicesShareOneWatcher(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("counts inotify descriptors")
	}
	client := open(t, t.TempDir())
	for i := range 200 {
		_, err := client.Instances(t.Context(), fmt.Sprint("service", i))
		must(t, err)
	}
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	watchers := 0
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); strings.Contains(target, "inotify") {
			watchers++
		}
	}
	if watchers != 1 {
		t.Errorf("%d watchers", watchers)
	}
}

func TestHostInURLIsExplained(t *testing.T) {
	_, err := registry.Open(t.Context(), registry.Config{URL: "local://some/dir"}, registry.Options{}, local.Backend)
	if !errors.Is(err, registry.ErrConfig) || !strings.Contains(err.Error(), "three slashes") {
		t.Errorf("got %v", err)
	}
}

// BenchmarkChange times a change, from Register until another client's watch has it.
func BenchmarkChange(b *testing.B) {
	for _, size := range []int{3, 1000} {
		b.Run(fmt.Sprint(size, " instances"), func(b *testing.B) {
			dir := b.TempDir()
			owner := open(b, dir)
			for port := range size {
				must(b, owner.Register(b.Context(), pay(port+1)))
			}
			updates, err := open(b, dir).Watch(b.Context(), "pay")
			must(b, err)
			<-updates
			instance := pay(1)
			for b.Loop() {
				instance.Secure = !instance.Secure
				must(b, owner.Register(b.Context(), instance))
				<-updates
			}
		})
	}
}

// BenchmarkKill times a kill, until a watch has dropped the instance.
func BenchmarkKill(b *testing.B) {
	dir := b.TempDir()
	sees := follow(b, open(b, dir))
	for b.Loop() {
		b.StopTimer()
		kill := startChild(b, dir)
		sees(1)
		b.StartTimer()
		kill()
		sees()
	}
}
