package elasticsearch

import (
	"context"
	"regexp"
	"strconv"
)

// overrule has a repair sent again with the version that refused it. A version cannot be lowered, and any higher one
// could refuse the source's next change. Where the server names none, it is left to count on by itself.
func (b *batch) overrule(op operation, reason string) {
	op.version = 0
	if held := heldVersion.FindStringSubmatch(reason); held != nil {
		op.version, _ = strconv.ParseInt(held[1], 10, 64) // the server's numbers have 64 bits too
	}
	b.overruling = append(b.overruling, op)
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
