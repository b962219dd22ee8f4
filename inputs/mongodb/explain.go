package mongodb

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/datastream-director/datastream/plugins/mongoconn"
	"github.com/datastream-director/datastream/plugins/sdk"
)

// The server's error codes.
const (
	codeBadValue     = 2
	codeUnauthorized = 13
	codeNotSupported = 115
	// codePositionLost is also DocumentDB's for a stream that is not enabled.
	codePositionLost        = 136
	codeOnView              = 166
	codeSnapshotTooOld      = 239
	codeSnapshotUnavailable = 246
	codeStaleChunkHistory   = 250
	codeStreamFatal         = 280
	codeHistoryLost         = 286
	codeNotInDocumentDB     = 303
	codeUnknownStage        = 40324
	codeNeedsReplicaSet     = 40573
)

var errStandalone = sdk.Fatalf("the server is standalone, and changes can only be followed on a replica set; " +
	"start mongod with --replSet and run rs.initiate() (one member is enough), or set follow: false to just copy")

const startOver = "run director state reset --input NAME to copy afresh"

func historyIsLost(err error) bool {
	return mongoconn.HasCode(err, codeHistoryLost, codeStreamFatal, codePositionLost)
}

// explain gives a remedy to the errors that trying again cannot cure.
func (in *input) explain(err error) error {
	switch {
	case errors.Is(err, mongoconn.ErrTooOld):
		return sdk.Fatalf("%w; upgrade the server", err)
	case mongoconn.SignInRefused(err):
		return sdk.Fatalf("MongoDB refused the sign-in; %s (%w)", in.connection.SignInRemedy(), err)
	case mongoconn.HasCode(err, codeUnauthorized):
		return sdk.Fatalf("the user may not read what namespaces names; sign in as one who may, or grant it: %s (%.200s)", in.grant(), err)
	case mongoconn.HasCode(err, codeNeedsReplicaSet):
		return errStandalone
	case mongoconn.HasCode(err, codeOnView):
		return sdk.Fatalf("a namespace is a time series, whose changes MongoDB does not report; name an ordinary collection, or to copy it make a view of it and name that (%w)", err)
	case mongoconn.HasCode(err, codeNotSupported, codeNotInDocumentDB):
		return in.fallBack(err)
	case historyIsLost(err):
		prevention := "A larger oplog"
		if mongoconn.HasCode(err, codePositionLost) {
			prevention += ", or on DocumentDB a longer change_stream_log_retention_duration,"
		}
		return sdk.Fatalf("the oplog no longer holds the changes from where this input must read, so some are lost to it; "+
			"run director resync to copy again and remove what has gone, or set on_history_lost: recopy. %s prevents this (%w)", prevention, err)
	}
	return in.connection.ExplainAbsence(err)
}

// explainOpening is explain for what only the opening of a stream can tell. It keeps no code in its errors.
func (d *deployment) explainOpening(err error, from bookmark) error {
	switch isAhead := from.Token == nil && from.Time > d.now; {
	case mongoconn.HasCode(err, codePositionLost) && (isAhead || strings.Contains(err.Error(), "modifyChangeStreams")):
		database := ""
		if databases := d.streamed().databases(); len(databases) == 1 {
			database = databases[0]
		}
		return sdk.Fatalf("change streams are not enabled; on DocumentDB run db.adminCommand({modifyChangeStreams: 1, database: %q, collection: \"\", enable: true}) (%s)", database, err.Error())
	case mongoconn.HasCode(err, codeUnknownStage) && strings.Contains(err.Error(), splitLargeEvent):
		return sdk.Fatalf("images: both needs MongoDB 6.0.9 or later; use images: post, or upgrade the server")
	case mongoconn.HasCode(err, codeBadValue, codeUnknownStage):
		if slices.ContainsFunc(d.recipes, func(r *recipe) bool { return r.conditions != nil }) {
			return sdk.Fatalf("the server refuses the change stream; check the conditions in aggregate (%s)", err.Error())
		}
		return sdk.Fatalf("the server refuses the change stream (%s). If it is Cosmos DB: %s", err.Error(), onCosmos)
	}
	return err
}

// grant returns the shell command for the least role that serves the stream. Only a deployment's stream spans databases.
func (in *input) grant() string {
	role := `{role: "readAnyDatabase", db: "admin"}`
	if databases := in.selection.databases(); len(databases) == 1 && !in.joinsElsewhere.Load() {
		role = `{role: "read", db: ` + strconv.Quote(databases[0]) + "}"
	}
	user := "USER"
	if in.Username != "" {
		user = in.Username
	}
	return fmt.Sprintf("db.grantRolesToUser(%q, [%s])", user, role)
}

// warnOfUnmatched names, once, the items of namespaces that match none of those that exist.
func (in *input) warnOfUnmatched(existing []string) {
	in.saidUnmatched.Do(func() {
		sorted := slices.Sorted(slices.Values(existing))
		unmatched := slices.DeleteFunc(slices.Clone(in.Namespaces), func(item string) bool {
			if _, named := slices.BinarySearch(sorted, item); named {
				return true
			}
			one, _ := newSelection([]string{item}, nil) // it has been checked
			return slices.ContainsFunc(existing, one.matches)
		})
		if len(unmatched) > 0 {
			in.log.Warn("namespaces matches no collection yet; write database.collection, and mind the case", "unmatched", strings.Join(unmatched, ", "))
		}
	})
}
