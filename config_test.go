package rollcall_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/registry"
)

func TestFileThenEnvironmentThenCode(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	writeFile(t, dir, "rollcall.yaml", `
service: orders
registry: nacos://127.0.0.1:8848?namespace=dev
listen: :8080
weight: 2
metadata: {version: 1.10, zone: a}
services:
  inventory: {name: inventory-service, group: WAREHOUSE, base_path: /api}
`)
	for name, value := range map[string]string{
		"WEIGHT": "0", "REGISTER": "false", "LISTEN": "9090", "METADATA": "zone=b,Rack=007",
		"ADVERTISE_HOST": "orders.example", "SERVICES_INVENTORY_RETRIES": "0", "SERVICE": "from-the-environment",
	} {
		t.Setenv("ROLLCALL_"+name, value)
	}
	cfg, err := rollcall.LoadConfig(func(cfg *rollcall.Config) { cfg.Self.Service = "from-code" })
	must(t, err)
	peer := cfg.Services["inventory"]
	got := fmt.Sprintln(cfg.Self.Service, cfg.Registry, cfg.Listen, cfg.Self.Weight, *cfg.Auto.Register, cfg.Self.Metadata, cfg.Self.Advertise.Host, peer.Group, *peer.Retries)
	if want := "from-code nacos://127.0.0.1:8848 9090 0 false map[Rack:007 version:1.10 zone:b] orders.example WAREHOUSE 0\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestConfigErrors(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	cfg, err := rollcall.LoadConfig()
	must(t, err)
	_, err = rollcall.New(t.Context(), cfg, rollcall.Options{})
	failsWith(t, err, "local://")

	t.Setenv("ROLLCALL_CONFIG", "named.yaml")
	_, err = rollcall.LoadConfig()
	failsWith(t, err, "named.yaml: no such file")

	for content, want := range map[string]string{
		"\nregistr_y: local://":                    `named.yaml:2: unknown key "registr_y": the nearest valid key is "registry"`,
		"\nlisten: localhost":                      "named.yaml:2: listen:",
		"\nservice: pay/v2":                        `named.yaml:2: service: invalid registration: service name "pay/v2"`,
		"\nweight: -1":                             "named.yaml:2: weight:",
		"drain:\n  min: 1m\n  max: 1s":             "named.yaml:3: drain: max:",
		"advertise:\n  preferred_networks: [10.0]": "named.yaml:2: advertise.preferred_networks[0]:",
		"services:\n  a: {}\n  b: {retries: 99}":   "named.yaml:3: services.b: retries",
	} {
		writeFile(t, dir, "named.yaml", content)
		_, err := rollcall.LoadConfig()
		if failsWith(t, err, want); !errors.Is(err, rollcall.ErrConfig) {
			t.Errorf("%v is no ErrConfig", err)
		}
	}
}

func TestEditingTheFileReplacesTheRouting(t *testing.T) {
	t.Parallel()
	f, dir := newFleet(t), t.TempDir()
	f.start("service: pay\nmetadata: {version: 1}", answering("a"))
	f.start("service: pay\nmetadata: {version: 2}", answering("b"))
	selecting := func(selector string) string {
		return writeFile(t, dir, "rollcall.yaml", "registry: memory://\nservices:\n  pay: {routing: {selector: "+selector+"}}")
	}
	cfg, err := rollcall.LoadConfigFile(selecting("version=1"))
	must(t, err)
	node, err := rollcall.New(t.Context(), cfg, rollcall.Options{Backends: []registry.Backend{f.store.Backend()}, Logger: f.logger()})
	must(t, err)
	defer node.Close(context.Background())
	answers(t, node, "pay", "a")

	selecting("version=2")
	answers(t, node, "pay", "b")

	selecting("version=1, rulez: []")
	eventually(t, func() bool { return f.logged("rollcall.yaml:3") }, func() string { return "the bad edit was not logged" })
	answers(t, node, "pay", "b")

	writeFile(t, dir, "rollcall.yaml", "registry: memory://")
	answers(t, node, "pay", "ab")
}

func TestKubernetesServiceLinksAreNoConfig(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("ROLLCALL_REGISTRY", "memory://")
	for _, service := range []string{"ROLLCALL", "ROLLCALL_REGISTRY", "ROLLCALL_METADATA", "ROLLCALL_ADVERTISE"} {
		for suffix, value := range map[string]string{
			"SERVICE_HOST": "127.0.0.1", "SERVICE_PORT": "8848", "SERVICE_PORT_HTTP": "8848", "PORT": "tcp://127.0.0.1:8848",
			"PORT_8848_TCP": "tcp://127.0.0.1:8848", "PORT_8848_TCP_PROTO": "tcp", "PORT_8848_TCP_PORT": "8848", "PORT_8848_TCP_ADDR": "127.0.0.1",
		} {
			t.Setenv(service+"_"+suffix, value)
		}
	}
	t.Setenv("ROLLCALL_METADATA_ZONE", "a")
	cfg, err := rollcall.LoadConfig()
	must(t, err)
	if got := fmt.Sprint(cfg.Self.Metadata); got != "map[zone:a]" {
		t.Errorf("the metadata is %s", got)
	}
	node, err := rollcall.New(t.Context(), cfg, rollcall.Options{Backends: []registry.Backend{newFleet(t).store.Backend()}})
	must(t, err)
	must(t, node.Close(t.Context()))
}

func TestVariableThatWouldBeIgnoredIsAnError(t *testing.T) {
	path := writeFile(t, t.TempDir(), "rollcall.yaml", "registries: [memory://]")
	for name, want := range map[string]string{
		"ROLLCALL_SERVICES_ORDER_API_RETRIE": "ROLLCALL_SERVICES_ORDER_API_RETRIES",
		"ROLLCALL_REGISTRIES_1_TOKEN":        "registries has no such item",
		"ROLLCALL_REGISTRY_TOKEN":            "ROLLCALL_REGISTRIES_0_",
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, "0")
			_, err := rollcall.LoadConfigFile(path)
			failsWith(t, err, want)
		})
	}
}

func TestSecretsStayOutOfConfigsAndTheirErrors(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("OTHER_PASSWORD", "hunter2")
	cfg, err := rollcall.LoadConfigFile(writeFile(t, dir, "rollcall.yaml", "registry: etcd://app:hunter2@127.0.0.1"))
	must(t, err)
	_, err = rollcall.LoadConfigFile(writeFile(t, dir, "rollcall.yaml", "registry:\n  password: *hunter2"))
	failsWith(t, err, "quotes")
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		if strings.Contains(fmt.Sprintf(verb, cfg)+fmt.Sprint(err), "hunter2") {
			t.Errorf("%s, or the error, shows the password", verb)
		}
	}
}
