package routing_test

import (
	"os"
	"regexp"
	"testing"
)

func TestTheManualsConfigsLoad(t *testing.T) {
	for _, page := range []string{"routing", "nepxion"} {
		text, err := os.ReadFile("../../docs/" + page + ".md")
		must(t, err)
		blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(text, -1)
		same(t, len(blocks) > 0, true)
		for _, block := range blocks {
			start(t, string(block[1]))
		}
	}
}
