package local

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// The folder is flat, so that one watch covers it. Processes of different
// releases share it, so these names are a stored format:
//
//	SERVICE.ID.OWNER.json  a record, which counts while OWNER.lock is locked
//	SERVICE.ID.OWNER.gone  a record that was removed on purpose a moment ago
//	SERVICE.ID.override    what an operator has set
//	OWNER.lock             locked by one client for as long as it lives
//	RANDOM.tmp             a file that is being written
const (
	recordExt   = ".json"
	goneExt     = ".gone"
	overrideExt = ".override"
	lockExt     = ".lock"
	scratchExt  = ".tmp"
)

// slot is the SERVICE.ID part of a name.
type slot struct{ service, id string }

func slotOf(service, id string) slot { return slot{keyOf(service), keyOf(id)} }

func (s slot) overrideFile() string { return s.service + "." + s.id + overrideExt }

// claim is one owner's record for a slot. An old and a new process can each have
// one, so that neither can remove the other's.
type claim struct {
	slot
	owner string
}

func (c claim) file(ext string) string { return c.service + "." + c.id + "." + c.owner + ext }

// parseName reads the name of a record, or of an override, which has no owner.
func parseName(name string) (claim, bool) {
	switch parts := strings.Split(name, "."); {
	case len(parts) == 4 && "."+parts[3] == recordExt && parts[2] != "":
		return claim{slot{parts[0], parts[1]}, parts[2]}, true
	case len(parts) == 3 && "."+parts[2] == overrideExt:
		return claim{slot: slot{parts[0], parts[1]}}, true
	}
	return claim{}, false
}

// keyOf makes any text a short file name that no file system folds into another:
// a hint for people, then a hash.
func keyOf(text string) string {
	const hintBytes, hashBytes = 32, 10
	hint := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToLower(text))
	hash := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%.*s-%x", hintBytes, hint, hash[:hashBytes])
}

// newToken returns a unique name that sorts after earlier ones.
func newToken() string { return fmt.Sprintf("%016x%08x", time.Now().UnixNano(), rand.Uint32()) }
