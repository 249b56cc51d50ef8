package registry_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/adapters/memory"
	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

type fakeOptions struct {
	Servers   []string        `yaml:"servers"`
	Username  string          `yaml:"username"`
	Password  registry.Secret `yaml:"password"`
	Namespace string          `yaml:"namespace"`
	TLS       registry.TLS    `yaml:"tls"`
}

func (o fakeOptions) Validate() error {
	_, err := registry.Addresses(o.Servers, 8848)
	return err
}

// openFake returns the options that the backend was given, as one line.
func openFake(file string, environ ...string) (got string, err error) {
	var cfg struct {
		Registry registry.Config `yaml:"registry"`
	}
	loader := config.NewLoader(&cfg)
	if err := cmp.Or(loader.YAML("app.yaml", []byte(file)), loader.Environ("APP_", environ)); err != nil {
		return "", err
	}
	backend := registry.NewBackend("fake", fakeOptions{Namespace: "public"}, func(_ context.Context, o fakeOptions, _ *slog.Logger) (registry.Driver, error) {
		servers, _ := registry.Addresses(o.Servers, 8848)
		password, err := o.Password.Reveal()
		got = fmt.Sprintf("%s %s:%s %s %s", servers, o.Username, password, o.Namespace, o.TLS.ServerName)
		return newServer(), err
	})
	client, err := registry.Open(context.Background(), cfg.Registry, registry.Options{}, backend)
	if printed := fmt.Sprintf("%v %+v %#v %v %v", cfg, cfg, cfg, client, err); strings.Contains(printed, "s3cret") {
		return "", fmt.Errorf("the password shows in %s", strings.ToUpper(printed))
	}
	return strings.TrimSpace(got), err
}

func TestOptionsComeFromURLFileAndVariablesAlike(t *testing.T) {
	const long = "registry:\n  backend: fake\n  servers: [a, 'b:1']\n  username: u\n  password: s3cret\n  namespace: dev\n  tls: {server_name: n}"
	for _, c := range []struct {
		file    string
		environ []string
		want    string
	}{
		{file: "registry: fake://a", want: "[a:8848] : public"},
		{file: "registry: FAKE://[::1]/", want: "[[::1]:8848] : public"},
		{file: "registry: fake://[::1]:1,[::2]", want: "[[::1]:1 [::2]:8848] : public"},
		{file: "registry: fake://u:s3cret@+%2F:@a,b:1?namespace=007&tls.server_name=n", want: "[a:8848 b:1] u:s3cret@+/: 007 n"},
		{file: long, want: "[a:8848 b:1] u:s3cret dev n"},
		{file: long, environ: []string{"APP_REGISTRY=fake://c?namespace=prod"}, want: "[c:8848] u:s3cret prod n"},
		{file: "registry: {backend: other, token: s3cret}", environ: []string{"APP_REGISTRY=fake://c"}, want: "[c:8848] : public"},
		{
			file:    "registry: fake://u:old@a",
			environ: []string{"APP_REGISTRY_PASSWORD=0123", "APP_REGISTRY_TLS_SERVER_NAME=n", "APP_REGISTRY_SERVERS=b,c"},
			want:    "[b:8848 c:8848] u:0123 public n",
		},
	} {
		if got, err := openFake(c.file, c.environ...); got != c.want || err != nil {
			t.Errorf("%q %q gave %q, %v; want %q", c.file, c.environ, got, err, c.want)
		}
	}
}

func TestBadRegistryConfigTeaches(t *testing.T) {
	for _, c := range []struct{ file, variable, want string }{
		{want: "local://"},
		{file: "\nregistry: fake://u:s3cret@a?namespce=x", want: `app.yaml:2: registry: unknown key "namespce": the nearest valid key is "namespace"`},
		{file: "registry:\n  url: fake://a\n  pasword: s3cret", want: `app.yaml:3: registry: unknown key "pasword": the nearest valid key is "password"`},
		{file: "registry: fake://a", variable: "APP_REGISTRY_PASWORD=s3cret", want: "the nearest valid one is APP_REGISTRY_PASSWORD"},
		{file: "registry: consul://a", want: "import github.com/rollcall/rollcall/adapters/consul and pass consul.Backend"},
		{file: "registry: nacso://a", want: `the nearest is "nacos"`},
		{variable: "APP_REGISTRY=u:s3cret@a:8848", want: "APP_REGISTRY: registry: the URL has no scheme"},
		{file: "registry: fake://u:s3cret/x@a", want: "%2F"},
		{file: "registry: fake://u:s3cret%@a", want: "%25"},
		{file: "registry: fake://u:s3cret", want: "a port from 1 to 65535"},
		{file: "registry: fake://a?password=x&s3cret", want: "%26"},
		{file: "registry: fake://a&password=s3cret", want: "is not host:port"},
		{file: "registry: fake://", want: "servers: none is given"},
		{file: "registry: fake://a?tls.ca_file=/no/such/file", want: "ca_file: open /no/such/file"},
	} {
		if _, err := openFake(c.file, c.variable); !errors.Is(err, registry.ErrConfig) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q %s gave %v\nwant %s", c.file, c.variable, err, c.want)
		}
	}
}

func FuzzURL(f *testing.F) {
	f.Add("fake://u:p@a:1,[::1]?namespace=x&tls=false")
	f.Fuzz(func(t *testing.T, url string) {
		if _, err := openFake("", "APP_REGISTRY="+url); err != nil && !errors.Is(err, registry.ErrConfig) && !strings.Contains(url, "s3cret") {
			t.Errorf("untyped error: %v", err)
		}
	})
}

func Example() {
	ctx := context.Background()
	reg, err := registry.Open(ctx, registry.Config{URL: "memory://"}, registry.Options{}, memory.Backend)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer reg.Close(ctx)

	if err := reg.Register(ctx, registration.Instance{Service: "inventory", Host: "127.0.0.1", Port: 8080}); err != nil {
		fmt.Println(err)
	}
	updates, _ := reg.Watch(ctx, "inventory")
	for _, instance := range (<-updates).Instances() {
		fmt.Println(instance.ID, instance.Status)
	}
	// Output: inventory-127.0.0.1-8080 UP
}
