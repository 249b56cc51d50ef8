package testserver

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const (
	nacosHomeVariable = "ROLLCALL_TEST_NACOS_HOME"
	nacosInstructions = "set " + nacosHomeVariable + " to a folder with nacos-server.jar and conf/, install Java 17, " +
		"and run the test where loopback is the only network: unshare -n sh -c 'ip link set lo up && go test ...'"

	nacosPeerOffset = 1001
	nacosRaftOffset = -1000
)

// AlibabaNacos starts the Nacos 2.x or 3.x in the folder that
// ROLLCALL_TEST_NACOS_HOME names, without TLS. That server listens on every
// interface, so it starts only where loopback is the only one. Whatever is
// missing skips the test, even with CI=true. [Options.Args] go to Java, as in
// -Dname=value.
func AlibabaNacos(t testing.TB, opts Options) *Server {
	t.Helper()
	home, err := alibabaNacosHome()
	if err != nil {
		t.Skipf("not starting Alibaba's Nacos (%v): %s", err, nacosInstructions)
	}
	conf := filepath.Join(home, "conf")
	properties, err := os.ReadFile(filepath.Join(conf, "application.properties"))
	must(t, err)
	portProperty, adminPath := "server.port", "/nacos/v1/auth/users/admin"
	if version3 := "nacos.server.main.port"; bytes.Contains(properties, []byte(version3)) {
		portProperty, adminPath = version3, "/nacos/v3/auth/user/admin"
	}

	port := reservePorts(t, 0, nacosGRPCOffset, nacosPeerOffset, nacosRaftOffset)
	s := newNacosServer(t, opts, port)
	command := Command{
		Path: "java", Env: opts.Env,
		Prepare: func(dir string) error { return os.CopyFS(filepath.Join(dir, "conf"), os.DirFS(conf)) },
		Ready: func(ctx context.Context) error {
			err := s.nacosReady(ctx, port)
			if err != nil && opts.Auth {
				// A new server has no user until its first password is set.
				_, setup := s.Request(ctx, http.MethodPost, adminPath, "password="+s.Password)
				return errors.Join(err, setup)
			}
			return err
		},
	}
	s.Process = newProcess(t, command)
	args := append(alibabaNacosSettings(s.Dir, opts.Auth), fmt.Sprintf("-D%s=%d", portProperty, port))
	s.command.Args = append(append(args, opts.Args...),
		"-jar", filepath.Join(home, "nacos-server.jar"),
		"--spring.config.additional-location=file:conf/", "--logging.config=conf/nacos-logback.xml")
	s.Start()
	return s
}

func alibabaNacosSettings(dir string, auth bool) []string {
	return []string{
		"-Xms128m", "-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"--add-opens=java.base/java.lang=ALL-UNNAMED",
		"--add-opens=java.base/java.lang.reflect=ALL-UNNAMED",
		"--add-opens=java.base/java.util=ALL-UNNAMED",
		"-Dnacos.home=" + dir, "-Duser.home=" + dir, "-Djava.io.tmpdir=" + dir,
		"-Dnacos.standalone=true",
		"-Ddb.pool.config.connectionTimeout=120000", // Creating its database can outlast the default on a busy machine.
		"-Dnacos.deployment.type=server",            // 3.x without its console.
		"-Dnacos.inetutils.ip-address=" + loopback,
		fmt.Sprintf("-Dnacos.core.auth.enabled=%t", auth),
		fmt.Sprintf("-Dnacos.core.auth.admin.enabled=%t", auth),
		"-Dnacos.core.auth.caching.enabled=false", // The cache hides a new user for a while.
		"-Dnacos.core.auth.server.identity.key=rollcall",
		"-Dnacos.core.auth.server.identity.value=" + password,
		"-Dnacos.core.auth.plugin.nacos.token.secret.key=" + base64.StdEncoding.EncodeToString([]byte(password+password)),
	}
}

// alibabaNacosHome returns the server's folder, or the reason not to start it.
func alibabaNacosHome() (string, error) {
	home := os.Getenv(nacosHomeVariable)
	if home == "" {
		return "", errors.New("no folder is named")
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		return "", err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return "", fmt.Errorf("it would listen on %s", i.Name)
		}
	}
	if _, err := os.Stat(filepath.Join(home, "nacos-server.jar")); err != nil {
		return "", err
	}
	if _, err := exec.LookPath("java"); err != nil {
		return "", err
	}
	return filepath.Abs(home)
}
