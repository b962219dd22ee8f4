package mongodb

import (
	"slices"
	"testing"
)

func TestVersionsFollowTheOrderOfChanges(t *testing.T) {
	const now = clusterTime(1_800_000_000<<32 | 5)
	monstachesDelete := int64(now) + 2
	versions := []int64{monstachesDelete, now.version(0), now.version(1), now.version(lastOrdinal), now.version(copyOrdinal), (now + 1).version(0), (now + 1<<31).version(0), (now + 1<<32).version(0)}
	if !slices.IsSorted(versions) || len(slices.Compact(slices.Clone(versions))) != len(versions) {
		t.Errorf("got %v", versions)
	}
}

func TestStartingPoints(t *testing.T) {
	const noon = clusterTime(1_798_804_800 << 32)
	for text, want := range map[string]startAt{
		"Now": {}, "earliest": {earliest: true}, "2027-01-01T12:00:00Z": {time: noon}, "2027-01-01 13:00:00+0100": {time: noon}, "7725807787887820803": {time: noon + 3},
	} {
		if got, err := parseStartAt(text); got != want || err != nil {
			t.Errorf("%s: got %v, %v, want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"yesterday", "1798804800", "1798804800000", "2027-01-01T12:00:00", "01/02/2027"} {
		if _, err := parseStartAt(text); err == nil {
			t.Errorf("%s is taken", text)
		}
	}
}
