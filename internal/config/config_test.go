package config_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/rollcall/rollcall/internal/config"
)

type peer struct {
	BasePath string `yaml:"base_path"`
	Retries  *int   `yaml:"retries"`
}

type address struct {
	Host string `yaml:"host"`
	Port int    `yaml:"port"`
}

func (a address) Validate() error {
	if a.Port != 0 && a.Host == "" {
		return errors.New("port: it needs a host")
	}
	return nil
}

type settings struct {
	Service   string            `yaml:"service"`
	Register  *bool             `yaml:"register"`
	Wait      time.Duration     `yaml:"wait"`
	Password  config.Secret     `yaml:"password"`
	Advertise address           `yaml:"advertise"`
	Backups   []address         `yaml:"backups"`
	Tags      []string          `yaml:"tags"`
	Metadata  map[string]string `yaml:"metadata"`
	Services  map[string]peer   `yaml:"services"`
}

func load(file string, environ ...string) (settings, error) {
	var s settings
	loader := config.NewLoader(&s)
	if err := loader.YAML("app.yaml", []byte(file)); err != nil {
		return s, err
	}
	if err := loader.Environ("APP_", environ); err != nil {
		return s, err
	}
	return s, loader.Validate()
}

func TestValues(t *testing.T) {
	type text = map[string]string
	for name, c := range map[string]struct {
		file    string
		environ []string
		want    settings
	}{
		"text stays as typed": {
			file: "metadata: {version: 1.10, agent: 007, gray: no, note: null, empty: , app.Name: x}",
			want: settings{Metadata: text{"version": "1.10", "agent": "007", "gray": "no", "note": "null", "empty": "", "app.Name": "x"}},
		},
		"numbers are decimal": {file: "advertise: {host: h, port: 010}", want: settings{Advertise: address{"h", 10}}},
		"dotted keys":         {file: "advertise.host: h\nadvertise.port: '80'", want: settings{Advertise: address{"h", 80}}},
		"empty documents":     {file: "---\n# nothing\n---\nservice: a\nadvertise:\n---\n", want: settings{Service: "a"}},
		"merge keys": {
			file: "services: {a: &base {base_path: /a, retries: 0}, b: {base_path: /b, <<: *base}}",
			want: settings{Services: map[string]peer{"a": {"/a", new(0)}, "b": {"/b", new(0)}}},
		},
		"variables over the file": {
			file:    "service: a\nadvertise: {port: 1}\nmetadata: {zone: a, Rack: 1}",
			environ: []string{"APP_SERVICE=", "APP_REGISTER=false", "APP_ADVERTISE_HOST=h", "APP_WAIT=2s", "APP_METADATA=zone=b, Version=1.10", "APP_METADATA_RACK=2"},
			want:    settings{Service: "a", Register: new(false), Wait: 2 * time.Second, Advertise: address{"h", 1}, Metadata: text{"zone": "b", "Rack": "2", "Version": "1.10"}},
		},
		"variables for peers": {
			file:    "services: {user.rpc: {base_path: /u}}",
			environ: []string{"APP_SERVICES_USER_RPC_RETRIES=0", "APP_SERVICES_ORDER_API_BASE_PATH=/o"},
			want:    settings{Services: map[string]peer{"user.rpc": {"/u", new(0)}, "order-api": {BasePath: "/o"}}},
		},
		"variables for lists": {
			file:    "backups: [{host: a}, {host: b}]",
			environ: []string{"APP_TAGS=x, y", "APP_BACKUPS_1_PORT=2", `APP_METADATA={list: "a,b"}`},
			want:    settings{Tags: []string{"x", "y"}, Backups: []address{{"a", 0}, {"b", 2}}, Metadata: text{"list": "a,b"}},
		},
		"a variable for a key with a case of its own": {
			environ: []string{"APP_METADATA_buildId=7"},
			want:    settings{Metadata: text{"buildId": "7"}},
		},
		"variables that Kubernetes makes up": {environ: []string{"APP_SERVICE_HOST=10.0.0.1", "APP_PORT_80_TCP=x"}},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := load(c.file, c.environ...)
			if err != nil || !reflect.DeepEqual(got, c.want) {
				t.Errorf("got %+v, %v\nwant %+v", got, err, c.want)
			}
		})
	}
}

func TestErrorsSayWhereAndWhy(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 10; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	for _, c := range []struct{ file, variable, want string }{
		{file: "service: a\nadvertise:\n  hots: h", want: `app.yaml:3: advertise: unknown key "hots": the nearest valid key is "host"`},
		{file: "services:\n  a: {basePath: /}", want: `app.yaml:2: services.a: unknown key "basePath": the nearest valid key is "base_path"`},
		{file: "\nwait: 5", want: `app.yaml:2: wait: "5" is not a duration`},
		{file: "advertise:\n\n  port: 1", want: "app.yaml:3: advertise: port: it needs a host"},
		{file: "backups:\n- host: a\n- port: 1", want: "app.yaml:3: backups[1]: port: it needs a host"},
		{file: "metadata: {a: {b: c}}", want: "metadata.a: expected a single value, found a mapping"},
		{file: "service: a\nservice: b", want: `line 2: key "service" was already set on line 1`},
		{file: "service: a\n---\nservice: b", want: "a second document"},
		{file: "service: !gray", want: "needs quotes"},
		{file: "\nservice: ${NAME:orders}", want: "line 2: a ${...} placeholder"},
		{file: "password_env: hunter2", want: "app.yaml:1: password_env: the variable that it names is not set"},
		{file: "service: {{ .Name }}", want: "template"},
		{file: "service=a", want: "key: value"},
		{file: "advertise:\n\thost: h", want: "line 2 is indented with a tab"},
		{file: "```yaml\nservice: a\n```", want: "line 1 is a Markdown fence"},
		{file: "service:\u00a0a\nwait: 1s", want: "line 1 has a non-breaking space"},
		{file: "metadata: {zone:\u00a0a}", want: "line 1: a key has a non-breaking space"},
		{file: bomb, want: "more than 1000000 values"},
		{file: "password_file: /no/such/file", want: "app.yaml:1: password_file: open /no/such/file"},
		{variable: "APP_REGISTER=maybe", want: `APP_REGISTER: register: "maybe" is not true or false`},
		{variable: "APP_ADVERTIZE_HOST=h", want: "the nearest valid one is APP_ADVERTISE_HOST"},
		{variable: "APP_METADATA=zone", want: "APP_METADATA: metadata: expected a mapping"},
	} {
		if _, err := load(c.file, c.variable); !errors.Is(err, config.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q%s gave %v\nwant %s", c.file, c.variable, err, c.want)
		}
	}
}

func TestSecrets(t *testing.T) {
	reveals := func(s settings, err error, want string) {
		t.Helper()
		if got, revealErr := s.Password.Reveal(); got != want || err != nil || revealErr != nil {
			t.Errorf("got %q, %v, %v; want %q", got, err, revealErr, want)
		}
		if printed := fmt.Sprintf("%v %+v %#v", s, s, s); strings.Contains(printed, want) {
			t.Errorf("the secret shows in %s", printed)
		}
	}
	s, err := load("", "APP_PASSWORD=0123 z")
	reveals(s, err, "0123 z")

	t.Setenv("VAULT", "from a variable")
	s, err = load("password_env: VAULT")
	reveals(s, err, "from a variable")

	path := filepath.Join(t.TempDir(), "secret")
	write(t, path, "first\r\n")
	s, err = load("password_file: " + path)
	reveals(s, err, "first")
	write(t, path, "rotated\n")
	reveals(s, err, "rotated")
}

func TestReadFileUnderstandsByteOrderMarks(t *testing.T) {
	const want = "service: héllo\r\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(want)
	for _, content := range []string{want, "\ufeff" + want, utf16} {
		path := filepath.Join(t.TempDir(), "file")
		write(t, path, content)
		if got, err := config.ReadFile(path); string(got) != want || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("services: {a: &x {retries: 1}, b: {<<: [*x]}}\nbackups: [{host: a}]", "APP_BACKUPS_0_PORT=1")
	f.Add("a: &a [*a]", "APP_SERVICES={a: {retries: 1}}")
	f.Fuzz(func(t *testing.T, file, variable string) {
		if _, err := load(file, variable); err != nil && !errors.Is(err, config.ErrInvalid) {
			t.Errorf("untyped error: %v", err)
		}
	})
}
