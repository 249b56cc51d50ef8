//go:build spring

package spring_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/testserver"
)

const trustStorePassword = "rollcall"

// javaSpec describes one process of the Spring app.
type javaSpec struct {
	service     string
	name        string // starts its answers
	contextPath string
	secure      bool
	reactive    bool
	trust       string // a trust store
	metadata    map[string]string
	properties  []string
}

type java struct {
	*testserver.Process
	name string
	port int
	base string
	http *http.Client
}

func jar(t *testing.T) string {
	t.Helper()
	path, err := filepath.Abs("target/peer.jar")
	must(t, err)
	if _, err := os.Stat(path); err != nil {
		report := t.Skipf
		if os.Getenv("CI") == "true" {
			report = t.Fatalf
		}
		report("%v: install Java 17 and Maven, and run `mvn -f interop/spring/pom.xml package`", err)
	}
	return path
}

// launchJava returns at once, so that several can start side by side. Call awaitReady next.
func (f fleet) launchJava(t *testing.T, spec javaSpec) *java {
	t.Helper()
	j := &java{name: spec.name, port: testserver.FreePort(t), http: &http.Client{
		// With a connection for each call, no failure is this hop's.
		Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: f.cert.Config()},
	}}
	scheme := "http"
	if spec.secure {
		scheme = "https"
	}
	j.base = fmt.Sprintf("%s://127.0.0.1:%d%s", scheme, j.port, spec.contextPath)

	args := []string{
		"-Xmx160m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote",
		"-Duser.home=.", "-Djava.io.tmpdir=.", "-Djdk.net.hosts.file=hosts", "-Djava.net.preferIPv4Stack=true",
	}
	if spec.trust != "" {
		args = append(args, "-Djavax.net.ssl.trustStore="+spec.trust, "-Djavax.net.ssl.trustStorePassword="+trustStorePassword)
	}
	args = append(args, "-jar", jar(t), fmt.Sprintf("--server.port=%d", j.port))
	properties := strings.Join(f.propertiesOf(spec), "\n")
	j.Process = testserver.Run(t, testserver.Command{
		Path: "java", Args: args,
		Prepare: func(dir string) error {
			if err := os.WriteFile(filepath.Join(dir, "application.properties"), []byte(properties), 0o600); err != nil {
				return err
			}
			// Spring looks the machine's name up, which must not reach a DNS server.
			machine, err := os.Hostname()
			if err != nil {
				return err
			}
			return os.WriteFile(filepath.Join(dir, "hosts"), []byte("127.0.0.1 localhost "+machine+"\n"), 0o600)
		},
		Ready: func(context.Context) error { return nil },
	})
	return j
}

func awaitReady(t *testing.T, processes ...*java) {
	t.Helper()
	for _, j := range processes {
		eventually(t, func() error {
			if j.Exited() {
				t.Fatal("the Spring app exited before it was ready")
			}
			_, err := send(t.Context(), j.http, j.base+"/actuator/health/readiness", "", nil)
			return err
		})
	}
}

func (f fleet) propertiesOf(spec javaSpec) []string {
	profiles, discovery := f.registry.Scheme, "spring.cloud."+f.registry.Scheme+".discovery."
	if spec.reactive {
		profiles += ",reactive"
	}
	_, port, _ := strings.Cut(f.registry.Addr, ":")
	properties := []string{
		"spring.profiles.active=" + profiles, "spring.application.name=" + spec.service, "peer.name=" + cmp.Or(spec.name, spec.service),
		"spring.cloud.consul.port=" + port, "spring.cloud.nacos.discovery.server-addr=" + f.registry.Addr,
	}
	if spec.contextPath != "" {
		properties = append(properties, "server.servlet.context-path="+spec.contextPath,
			"spring.cloud.consul.discovery.health-check-path="+spec.contextPath+"/actuator/health")
	}
	if spec.secure {
		properties = append(properties,
			"server.ssl.certificate=file:"+f.cert.CertFile, "server.ssl.certificate-private-key=file:"+f.cert.KeyFile,
			"spring.cloud.nacos.discovery.secure=true",
			"spring.cloud.consul.discovery.scheme=https", "spring.cloud.consul.discovery.health-check-tls-skip-verify=true")
	}
	for key, value := range spec.metadata {
		properties = append(properties, discovery+"metadata."+key+"="+value)
	}
	return append(properties, spec.properties...)
}

func (f fleet) trustStore(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	path := filepath.Join(dir, "trust.p12")
	out, err := exec.CommandContext(t.Context(), "keytool", "-J-Xmx32m", "-J-Duser.home="+dir, "-importcert", "-noprompt",
		"-file", f.cert.CAFile, "-keystore", path, "-storepass", trustStorePassword).CombinedOutput()
	if err != nil {
		t.Fatalf("keytool: %v: %s", err, out)
	}
	return path
}

// seen is an instance as Spring's DiscoveryClient reads it.
type seen struct {
	URI      string
	Secure   bool
	Metadata map[string]string
}

// awaitList waits until Spring reads exactly count instances from the registry. A
// scene calls it before its first call, which would cache a shorter list.
func (j *java) awaitList(t *testing.T, service string, count int) (list []seen) {
	t.Helper()
	eventually(t, func() error {
		list = nil
		answer, err := send(t.Context(), j.http, j.base+"/instances/"+service, "", nil)
		if err == nil {
			err = json.Unmarshal([]byte(answer), &list)
		}
		return cmp.Or(err, unless(len(list) == count, "Spring lists %v for %s, want %d instances", list, service, count))
	})
	return list
}

// post sends a command to the app, and returns its answer.
func (j *java) post(t *testing.T, path, body string) string {
	t.Helper()
	answer, err := send(t.Context(), j.http, j.base+path, body, http.Header{"Content-Type": {"application/json"}})
	must(t, err)
	return answer
}

// takeOutOfService uses Spring's own endpoint. Each registry knows only one of the two words.
func (f fleet) takeOutOfService(t *testing.T, j *java) {
	t.Helper()
	status := "DOWN"
	if f.onConsul() {
		status = "OUT_OF_SERVICE"
	}
	j.post(t, "/actuator/serviceregistry", fmt.Sprintf(`{"status":%q}`, status))
}

// route returns the way to a service through one of the app's clients: template, pooled or feign.
func (j *java) route(client, service string) route {
	return route{client, j.base + "/call/" + client + "/" + service, j.http}
}

// routed are the services that both gateways have a route to.
var routed = []string{"plain", "secure", "replaced", "restarted", "sparse", "unready"}

func gatewayRoutes(flavour string) (properties []string) {
	for i, service := range routed {
		prefix := fmt.Sprintf("spring.cloud.gateway.server.%s.routes[%d].", flavour, i)
		properties = append(properties, prefix+"id="+service, prefix+"uri=lb://"+service,
			prefix+"predicates[0]=Path=/gateway/"+service+"/**", prefix+"filters[0]=StripPrefix=2")
	}
	return properties
}

// routes returns every way in which Java calls a service, once count instances are listed.
func (c callers) routes(t *testing.T, service string, count int) []route {
	t.Helper()
	if !slices.Contains(routed, service) {
		t.Fatalf("the gateways have no route to %s", service)
	}
	c.servlet.awaitList(t, service, count)
	c.reactive.awaitList(t, service, count)
	path := "/gateway/" + service + "/work"
	return []route{
		c.servlet.route("template", service), c.servlet.route("pooled", service), c.servlet.route("feign", service),
		{"gateway-webmvc", c.servlet.base + path, c.servlet.http}, {"gateway-webflux", c.reactive.base + path, c.reactive.http},
	}
}
