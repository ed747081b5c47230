package apiclient

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/drover-fleet/drover/pkg/events"
)

func TestAStreamCutAtAnyByteLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(0, 12).Draw(t, "events")
		var got, want []uint64
		for n := range count {
			want = append(want, uint64(n+1))
		}
		reader := eventReader{handle: func(e events.Event) error {
			got = append(got, e.Sequence)
			return nil
		}}
		for cuts := rapid.IntRange(0, 8).Draw(t, "cuts"); ; cuts-- {
			last, _ := strconv.Atoi(reader.lastID)
			var stream strings.Builder
			fmt.Fprintf(&stream, "retry: 1000\nid: %d\n\n", last)
			for _, n := range want[last:] {
				fmt.Fprintf(&stream, "id: %d\ndata: %s\n\n: keep-alive\n\n", n, `{"specversion":"1.0","id":"a","source":"b","type":"c","data":{}}`)
			}
			if cuts == 0 {
				if err := reader.read(strings.NewReader(stream.String() + "event: end\n\n")); err != nil || !slices.Equal(got, want) {
					t.Fatalf("got %v, want %v: %v", got, want, err)
				}
				return
			}
			if err := reader.read(strings.NewReader(stream.String()[:rapid.IntRange(0, stream.Len()).Draw(t, "at")])); !errors.Is(err, errCut) {
				t.Fatalf("a cut stream ended with %v", err)
			}
		}
	})
}

func TestAGapIsReportedAndIsNoEvent(t *testing.T) {
	t.Parallel()
	gaps := 0
	reader := eventReader{gap: func() { gaps++ }}
	if err := reader.read(strings.NewReader("event: gap\ndata: {}\nid: 7\n\n: keep-alive\n\nevent: end\n\n")); err != nil || gaps != 1 || reader.lastID != "7" {
		t.Errorf("%d gaps, and the reader is at %q: %v", gaps, reader.lastID, err)
	}
}
