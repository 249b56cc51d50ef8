package rollcall_test

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const modulePath = "github.com/rollcall/rollcall"

// rooms lists the folders from the top down. Imports point down, never up or across.
var rooms = []string{
	`cmd/.*|examples/.*|docs`,
	`rollcallgrpc(/.*)?|rollcallotel(/.*)?|rollcalltest|admin(/.*)?`,
	`adapters`,
	`\.`,
	`adapters/.*`,
	`autoregister`,
	`loadbalancer(/.*)?`,
	`health(/.*)?`,
	`registry(/.*)?`,
	`registration`,
	`internal/config`,
}

// unknowable lists, for some packages, what they may not link even through others.
var unknowable = map[string]string{
	`\.`:                              `/adapters/|google.golang.org/grpc|opentelemetry|go-sql-driver`,
	`rollcall(grpc|otel|test)|admin`:  `/adapters/(consul|dns|etcd|gossip|nacos|redis)`,
	`adapters/.*`:                     `go.uber.org/fx|/loadbalancer`,
	`adapters/(consul|local|static)`:  `google.golang.org/grpc|nacos|etcd`,
	`autoregister|loadbalancer(/.*)?`: `/adapters/|go.uber.org/fx|google.golang.org/grpc`,
	`health`:                          `/registry|google.golang.org/grpc|go-sql-driver`,
	`registry(/.*)?`:                  `nacos|consul|etcd|redis|memberlist`,
	`registration|internal/config`:    modulePath,
	`rollcallgrpc|rollcalltest|admin`: `opentelemetry`,
}

func matches(pattern, folder string) bool {
	return regexp.MustCompile(`^(` + pattern + `)$`).MatchString(folder)
}

func folderOf(importPath string) (string, bool) {
	if importPath == modulePath {
		return ".", true
	}
	return strings.CutPrefix(importPath, modulePath+"/")
}

func TestImportsPointDown(t *testing.T) {
	t.Parallel()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}};{{join .Imports " "}};{{join .Deps " "}}`, "./...").Output()
	must(t, err)
	floor := func(folder string) int {
		return slices.IndexFunc(rooms, func(room string) bool { return matches(room, folder) })
	}
	for line := range strings.Lines(string(out)) {
		parts := strings.Split(line, ";")
		folder, _ := folderOf(parts[0])
		if floor(folder) < 0 && !strings.HasPrefix(folder, "internal/") {
			t.Errorf("%s has no place in the design", folder)
		}
		for _, imported := range strings.Fields(parts[1]) {
			other, ours := folderOf(imported)
			if !ours || floor(folder) <= 0 || floor(other) < 0 {
				continue
			}
			if floor(other) < floor(folder) || floor(other) == floor(folder) && family(other) != family(folder) {
				t.Errorf("%s imports %s", folder, other)
			}
		}
		for packages, forbidden := range unknowable {
			if found := regexp.MustCompile(`\S*(` + forbidden + `)\S*`).FindString(parts[2]); matches(packages, folder) && found != "" {
				t.Errorf("%s links %s", folder, found)
			}
		}
	}
}

// family returns the folder that a package shares with its subpackages.
func family(folder string) string {
	return regexp.MustCompile(`^(adapters/)?[^/]+`).FindString(folder)
}
