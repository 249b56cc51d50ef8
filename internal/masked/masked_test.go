package masked_test

import (
	"testing"

	"github.com/rollcall/rollcall/internal/masked"
)

func TestValue(t *testing.T) {
	for _, c := range []struct{ key, value, want string }{
		{"version", "1.10", "1.10"},
		{"owner", "team@example.com", "team@example.com"},
		{"image", "app:1.2@sha256:00", "app:1.2@sha256:00"},
		{"Access-Key", "x", "(secret)"},
		{"user.password", "x", "(secret)"},
		{"db", "postgres://app:x@db/orders", "postgres://(secret)@db/orders"},
		{"db", "app:x@tcp(db:3306)/orders", "(secret)@tcp(db:3306)/orders"},
		{"db", "jdbc:sqlserver://db;user=app;password=x", "jdbc:sqlserver://db;user=app;password=(secret)"},
		{"feed", "https://feed/items?api_key=x&page=2", "https://feed/items?api_key=(secret)&page=2"},
		{"feed", "https://feed/?X-Amz-Security-Token=x&secretKey=y", "https://feed/?X-Amz-Security-Token=(secret)&secretKey=(secret)"},
		{"db", "host=db password=x user=app", "host=db password=(secret) user=app"},
	} {
		if got := masked.Value(c.key, c.value); got != c.want {
			t.Errorf("%s=%s shows as %s, want %s", c.key, c.value, got, c.want)
		}
	}
}
