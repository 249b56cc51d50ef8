package docs_test

import (
	"errors"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// asFile completes a fragment with the prelude.
func asFile(prelude, snippet string) string {
	switch {
	case regexp.MustCompile(`(?m)^package `).MatchString(snippet):
		return snippet
	case regexp.MustCompile(`^(type|func) `).MatchString(snippet):
		return prelude + snippet
	}
	return prelude + "func _() error {\n" + snippet + "return nil\n}"
}

func TestGoSnippetsCompile(t *testing.T) {
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}", "../...").Output()
	if err != nil {
		t.Fatal(err)
	}
	exports := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	files := token.NewFileSet()
	imports := importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })

	prelude := read(t, "testdata/prelude.go.txt")
	eachBlock(t, "go", func(page, snippet string) {
		file, err := parser.ParseFile(files, page, asFile(prelude, snippet), 0)
		if err != nil {
			t.Errorf("%v in\n%s", err, snippet)
			return
		}
		isFragment := file.Name.Name == "snippet"
		checker := types.Config{Importer: imports, Error: func(err error) {
			// Soft errors are such as a variable that only the reader's own code would use.
			if typeErr, _ := errors.AsType[types.Error](err); !typeErr.Soft || !isFragment {
				t.Errorf("%v in\n%s", err, snippet)
			}
		}}
		_, _ = checker.Check(page, files, []*ast.File{file}, nil) // Each error has been reported.
	})
}
