package config

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadFile returns a text file of limited size, as UTF-8 if it has a byte order mark.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	if len(data) > maxBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxBytes>>20)
	}
	return data, err
}

const filePollInterval = 250 * time.Millisecond

// WatchFile blocks until ctx ends. It calls apply with the file's content soon after
// it starts, so that no edit since the caller's own read is missed, and after each
// change. It calls failed, once for each state of the file, if reading or apply fails.
//
// Content counts once two reads in a row agree, which passes over a file that is
// being written. It polls, because that follows symlink swaps, renames and mounts alike.
func WatchFile(ctx context.Context, path string, apply func(data []byte) error, failed func(error)) {
	var previous, handled *fileState
	ticker := time.NewTicker(filePollInterval)
	defer ticker.Stop()
	for {
		current := &fileState{}
		current.data, current.err = ReadFile(path)
		if current.equal(previous) && !current.equal(handled) {
			handled = current
			if err := current.err; err != nil {
				failed(err)
			} else if err := apply(current.data); err != nil {
				failed(err)
			}
		}
		previous = current
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

type fileState struct {
	data []byte
	err  error
}

func (s *fileState) equal(other *fileState) bool {
	return other != nil && (s.err == nil) == (other.err == nil) && bytes.Equal(s.data, other.data)
}
