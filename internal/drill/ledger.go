package drill

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// entry is a line in a ledger: a call that reached a server's application. It is
// written before the work and with no buffer, so a kill cannot lose it.
type entry struct {
	kind Kind
	id   uint64
	ran  bool // or else it was refused
}

const entryFormat = "%s %d %t\n"

func ledgerPath(spec ServerSpec, protocol Protocol) string {
	return filepath.Join(spec.Ledgers, string(protocol))
}

func record(ledger io.Writer, e entry) error {
	_, err := fmt.Fprintf(ledger, entryFormat, e.kind, e.id, e.ran)
	return err
}

func readLedgers(spec ServerSpec) ([]entry, error) {
	var entries []entry
	for protocol := range spec.Listen {
		text, err := os.ReadFile(ledgerPath(spec, protocol))
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(text)) {
			if !strings.HasSuffix(line, "\n") {
				break // It is being written.
			}
			var e entry
			if _, err := fmt.Sscanf(line, entryFormat, &e.kind, &e.id, &e.ran); err != nil {
				return nil, fmt.Errorf("ledger line %q: %w", line, err)
			}
			entries = append(entries, e)
		}
	}
	return entries, nil
}
