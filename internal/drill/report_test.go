package drill

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"
)

func TestReportJoinsCallsWithLedgers(t *testing.T) {
	var calls tally
	for id, err := range []error{nil, nil, os.ErrDeadlineExceeded, fmt.Errorf("peer: %w", ErrRefused), nil, nil} {
		calls.add(Call{HTTP, Write, uint64(id)}, time.Now(), err)
	}
	report := calls.report([][]entry{
		{{Write, 0, true}, {Write, 1, true}, {Write, 2, true}, {Write, 3, false}, {Write, 4, false}},
		{{Write, 1, true}, {Write, 4, true}},
	})

	if want := (Count{Made: 6, Lost: 2, Received: 7, Refused: 2, Twice: 1, Phantom: 1}); report.Writes != want || report.All() != want {
		t.Errorf("got %+v, want %+v", report.Writes, want)
	}
	if timedOut, refused := report.Losses[0], report.Losses[1]; !timedOut.Ran || timedOut.Refused || refused.Ran || !refused.Refused {
		t.Errorf("got the losses %+v", report.Losses)
	}
	if !slices.Equal(report.Shares, []int{5, 2}) {
		t.Errorf("got the shares %v", report.Shares)
	}
}
