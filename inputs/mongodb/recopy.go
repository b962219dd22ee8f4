package mongodb

import (
	"fmt"

	"github.com/datastream-director/datastream/plugins/sdk"
)

// startsAnew reports whether the read copies everything and follows from now, whatever its positions and settings say.
func (r *reader) startsAnew(before *watch, from *bookmark) (bool, error) {
	foreign := before != nil && from != nil && before.Source.differs(r.identity)
	switch {
	case r.start.Snapshot && before == nil:
		return true, nil
	case foreign && (!r.start.CopyForced || before.Round == int64(r.start.CopyRound)):
		return false, sdk.Fatalf("uri leads to another deployment than the one that the stored position is from; restore uri, " +
			"or run director resync to make the targets equal to this one")
	}
	return r.historyLost.Swap(false) || foreign, nil
}

// recopyAfter turns the loss of history into an error that is retried, where a new copy is to make up for it.
func (in *input) recopyAfter(err error, start *sdk.Start) error {
	if start.Aside || in.OnHistoryLost != "recopy" && !start.CopyForced || !historyIsLost(err) {
		return err
	}
	in.historyLost.Store(true)
	return fmt.Errorf("the oplog no longer holds the changes from where this input must read, so everything is copied again; a larger oplog prevents this (%.200s)", err.Error())
}

// String is empty for a standalone server.
func (a identity) String() string {
	if a.ID.IsZero() {
		return a.Name
	}
	return a.ID.Hex()
}
