package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type probe struct {
	HTTPGet struct{ Path, Port string } `yaml:"httpGet"`
}

type container struct {
	Command []string
	Ports   []struct {
		Name string
		Port int `yaml:"containerPort"`
	}
	Env []struct {
		Name, Value string
		From        struct {
			Ref struct {
				Path string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
		} `yaml:"valueFrom"`
	}
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Startup   probe `yaml:"startupProbe"`
	Readiness probe `yaml:"readinessProbe"`
	Liveness  probe `yaml:"livenessProbe"`
}

// pod does a kubelet's part for the manifest: its variables, and its volumes under a folder of the test's.
type pod struct {
	container
	init         container
	t            *testing.T
	graceSeconds int
	volumes      map[string]string // the folder of each, by name
	files        map[string]string // of the ConfigMap
}

func newPod(t *testing.T, password string) *pod {
	manifest, err := os.ReadFile("manifest.yaml")
	must(t, err)
	root := t.TempDir()
	documents := yaml.NewDecoder(strings.NewReader(strings.NewReplacer(" /etc/", " "+root+"/etc/", " /var/", " "+root+"/var/").Replace(string(manifest))))
	var configMap struct{ Data map[string]string }
	var deployment struct {
		Spec struct {
			Template struct {
				Metadata struct{ Labels map[string]string }
				Spec     struct {
					Grace      int `yaml:"terminationGracePeriodSeconds"`
					Containers []container
					Init       []container `yaml:"initContainers"`
				}
			}
		}
	}
	must(t, documents.Decode(&configMap))
	must(t, documents.Decode(&deployment))
	template := deployment.Spec.Template
	p := &pod{template.Spec.Containers[0], template.Spec.Init[0], t, template.Spec.Grace, map[string]string{}, configMap.Data}

	fields := map[string]string{"status.podIP": "127.0.0.1", "metadata.labels['version']": template.Metadata.Labels["version"]}
	for _, variable := range p.Env {
		t.Setenv(variable.Name, variable.Value+fields[variable.From.Ref.Path])
	}
	for _, mount := range p.Mounts {
		p.volumes[mount.Name] = mount.Path
		must(t, os.MkdirAll(mount.Path, 0o755))
	}
	p.project("config", p.files)
	p.project("secret", map[string]string{"password": password})
	return p
}

// project writes a volume's files to a new folder, and swaps the link that they are reached through.
func (p *pod) project(volume string, files map[string]string) {
	t, dir := p.t, p.volumes[volume]
	fresh, err := os.MkdirTemp(dir, "..version")
	must(t, err)
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(fresh, name), []byte(text), 0o644))
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)); !os.IsExist(err) {
			must(t, err)
		}
	}
	must(t, os.Symlink(filepath.Base(fresh), filepath.Join(dir, "..data_tmp")))
	must(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
}
