package mongodb

import (
	"slices"
	"testing"
)

func TestVersionsFollowTheOrderOfChanges(t *testing.T) {
	const now = clusterTime(1_800_000_000<<32 | 5)
	monstachesDelete := int64(now) + 2
	v := new(lift).version
	versions := []int64{monstachesDelete, v(now, 0), v(now, 1), v(now, lastOrdinal), v(now, copyOrdinal), v(now+1, 0), v(now+1<<31, 0), v(now+1<<32, 0)}
	if !slices.IsSorted(versions) || len(slices.Compact(slices.Clone(versions))) != len(versions) {
		t.Errorf("got %v", versions)
	}
}

func TestLiftedVersionsStayAboveMonstachesAndInOrder(t *testing.T) {
	const from, floor, second = clusterTime(1_800_000_000 << 32), clusterTime(1_800_004_500 << 32), 1 << 32
	l, last := lift{From: from, Floor: floor}, int64(floor-1)
	for at := from; at < floor+600*second; at += second {
		for _, increment := range []clusterTime{1, 2, 1_000_000} {
			for _, ordinal := range []uint8{0, copyOrdinal} {
				v := l.version(at+increment, ordinal)
				if v <= last {
					t.Fatalf("%d at %v is not above %d", v, (at + increment).timestamp(), last)
				}
				last = v
			}
		}
	}
	if late := floor + 600*second; l.version(late, 0) != new(lift).version(late, 0) {
		t.Error("versions are still lifted ten minutes past the floor")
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
