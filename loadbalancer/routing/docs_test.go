package routing_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
)

func TestTheManualsConfigsLoad(t *testing.T) {
	for _, page := range []string{"routing", "nepxion"} {
		text, err := os.ReadFile("../../docs/" + page + ".md")
		must(t, err)
		blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(text, -1)
		same(t, len(blocks) > 0, true)
		for _, block := range blocks {
			var file struct {
				Metadata map[string]string   `yaml:"metadata"`
				Balancer loadbalancer.Config `yaml:",inline"`
			}
			must(t, config.DecodeYAML(page+".md", block[1], &file))
			services := map[string]routing.ServiceConfig{}
			for id, service := range file.Balancer.Services {
				services[id] = service.Routing
			}
			_, err := routing.New(file.Balancer.Routing, services, routing.Options{})
			must(t, err)
		}
	}
}
