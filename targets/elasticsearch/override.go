package elasticsearch

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
)

// overrule has a repair sent again with the version that refused it. A version cannot be lowered, and any higher one
// could refuse the source's next change. Where the server names none, it is left to count on by itself.
func (b *batch) overrule(op operation, reason string) {
	op.version = versionIn(reason)
	b.overruling = append(b.overruling, op)
}

// farAhead is over a year in the versions of either source, which is more than any replay goes back.
const farAhead = 1 << 57

// yield takes a conflict to mean that the server has this change or a later one, unless no change explains its version.
func (b *batch) yield(op *operation, reason string) {
	isChange := op.version > 0 && b.records[op.record].Time != 0 // a leftover is removed with the version that it had
	if held := versionIn(reason); isChange && held-op.version > farAhead {
		b.reject(op.record, fmt.Sprintf("the index holds version %d of this document, far ahead of the source's %d, and so refuses its changes; "+
			"stop whatever else writes versions there, and run director rebuild", held, op.version))
	}
}

// versionIn returns the version that a conflict names as the server's, or 0.
func versionIn(reason string) (version int64) {
	if held := heldVersion.FindStringSubmatch(reason); held != nil {
		version, _ = strconv.ParseInt(held[1], 10, 64) // the server's numbers have 64 bits too
	}
	return version
}

var heldVersion = regexp.MustCompile(`current version \[(\d+)\] is higher[^\[]*\[\d+\]$`)

func (b *batch) sendOverruling(ctx context.Context) error {
	if len(b.overruling) == 0 {
		return nil
	}
	b.operations, b.overruling = append(b.operations[:0], b.overruling...), nil
	b.encode()
	err := b.send(ctx, b.operations)
	for _, op := range b.overruling {
		b.retry(op.record, "another system changed the document during its repair")
	}
	return err
}
