package replay

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
)

func TestEachReaderSeesTheWholeStreamUpToTheLimit(t *testing.T) {
	for size, whole := range map[int]bool{0: true, Limit: true, Limit + 1: false} {
		text := strings.Repeat("0123456789", size)[:size]
		body := New(io.NopCloser(strings.NewReader(text)))
		first, _ := body.Open()
		second, _ := body.Open()
		_, _ = first.Read(make([]byte, 3))
		if err := iotest.TestReader(second, []byte(text)); err != nil {
			t.Error(err)
		}
		rest, err := io.ReadAll(first)
		if body.Whole() != whole || whole && string(rest) != text[min(3, size):] || !whole && !errors.Is(err, ErrGone) {
			t.Errorf("size %d: whole %v, read %d more, error %v", size, body.Whole(), len(rest), err)
		}
	}
}

func TestCloseEndsABlockedRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, _ := io.Pipe()
		body := New(source)
		reader, _ := body.Open()
		go func() { _, _ = reader.Read(make([]byte, 1)) }()
		synctest.Wait()
		_ = reader.Close()
		if synctest.Wait(); body.Whole() || body.Failed() {
			t.Errorf("whole %v, failed %v", body.Whole(), body.Failed())
		}
	})
}
