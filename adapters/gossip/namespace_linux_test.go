package gossip_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rollcall/rollcall/adapters/gossip"
	"github.com/rollcall/rollcall/internal/testserver"
)

const hostVariable, sawAll = "GOSSIP_TEST_HOST", "saw all"

// TestOffLoopback runs itself twice more, as two hosts in new network namespaces
// with two cables between them, so that no packet can reach a real network. The second
// has the name of a tunnel.
func TestOffLoopback(t *testing.T) {
	if host := os.Getenv(hostVariable); host != "" {
		actAsHost(t, host)
		return
	}
	// Not parallel: until it execs, a child holds a copy of every socket, and so keeps other tests' ports busy.
	testserver.SystemProgram(t, "ip", "netns")
	testserver.SystemProgram(t, "nsenter", "netns")
	var hosts [2]*exec.Cmd
	var gates [2]io.WriteCloser
	var outputs [2]io.Reader
	for i := range hosts {
		host := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestOffLoopback$", "-test.timeout=3m")
		host.Env = append(os.Environ(), fmt.Sprintf("%s=192.0.2.%d", hostVariable, i+1))
		host.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		outputs[i], _ = host.StdoutPipe()
		host.Stderr = host.Stdout
		gates[i], _ = host.StdinPipe()
		if err := host.Start(); err != nil {
			t.Skipf("cannot make a network namespace, which takes root: %v", err)
		}
		t.Cleanup(func() { _ = host.Wait() }) // if the test ends early
		hosts[i] = host
	}
	for _, device := range []string{"eth0", "wg0"} {
		cable := fmt.Sprintf("link add %[1]s type veth peer name %[1]s netns %[2]d", device, hosts[1].Process.Pid)
		run(t, fmt.Sprintf("nsenter -n -t %d ip %s", hosts[0].Process.Pid, cable))
	}
	for _, gate := range gates {
		fmt.Fprintln(gate)
	}
	for i, output := range outputs {
		for lines := bufio.NewScanner(output); lines.Scan() && lines.Text() != sawAll; {
			t.Logf("host %d: %s", i+1, lines.Text())
		}
	}
	for i, host := range hosts {
		gates[i].Close()
		rest, _ := io.ReadAll(outputs[i])
		if err := host.Wait(); err != nil {
			t.Errorf("host %d: %v\n%s", i+1, err, rest)
		}
	}
}

func run(t *testing.T, command string) {
	t.Helper()
	words := strings.Fields(command)
	for i, word := range words {
		if word == "ip" { // It may be in /usr/sbin, and that not on the path.
			words[i] = testserver.SystemProgram(t, word, "netns")
		}
	}
	if output, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", command, err, output)
	}
}

func hasCarrier(t *testing.T, name string) bool {
	device, err := net.InterfaceByName(name)
	if err != nil {
		t.Fatal(err)
	}
	return device.Flags&net.FlagRunning != 0
}

func actAsHost(t *testing.T, host string) {
	_, _ = fmt.Scanln() // until the cable is in
	inTunnel := strings.Replace(host, "192.0.2.", "198.51.100.", 1)
	for _, command := range []string{
		"ip link set lo up", "ip address add " + host + "/24 dev eth0", "ip link set eth0 up", "ip route add default dev eth0",
		"ip address add " + inTunnel + "/24 dev wg0", "ip link set wg0 up",
	} {
		run(t, command)
	}
	for !hasCarrier(t, "eth0") || !hasCarrier(t, "wg0") { // It comes once the other host has raised its end.
		time.Sleep(10 * time.Millisecond)
	}
	var clusters []*gossip.Cluster
	for _, options := range []string{
		"?multicast=true&cluster=red",
		"?multicast=true&cluster=blue", // on the same group, with the same key
		"?multicast=true&cluster=wildcard&bind=0.0.0.0:7000",
		"192.0.2.1:7001?cluster=seeded",
		"192.0.2.1:7002?cluster=advertised&advertise=" + host,
	} {
		clusters = append(clusters, open(t, "gossip://"+options+"&key="+key, gossip.Backend))
	}
	for _, cluster := range clusters {
		view := awaitSize(t, cluster, 2)
		if view.Self.Addr.Addr().String() != host || view.Members[0].Addr.Addr() == view.Members[1].Addr.Addr() {
			t.Errorf("the view is %+v, want one member on each host", view)
		}
	}
	tunnelled := open(t, "gossip://198.51.100.1:7003?cluster=tunnelled&key="+key, gossip.Backend)
	if self := awaitSize(t, tunnelled, 2).Self; self.Addr.Addr().String() != inTunnel {
		t.Errorf("with its seed in the tunnel, the member is at %s", self.Addr)
	}
	fmt.Println(sawAll)
	_, _ = io.Copy(io.Discard, os.Stdin) // until the other host has, too
}
