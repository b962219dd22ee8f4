package mongodb

import (
	"errors"
	"fmt"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/auth"

	"github.com/datastream-director/datastream/plugins/mongoconn"
)

// The server's error codes that are acted on by name.
const (
	codeUnauthorized       = 13
	codeNamespaceExists    = 48
	codeCommandNotFound    = 59
	codeInvalidNamespace   = 73
	codeNotAReplicaSet     = 123
	codeDuplicateKey       = 11000
	codeDatabaseDifferCase = 13297
)

// isPermanent reports whether a code finds fault with the document itself.
func isPermanent(code int64) bool {
	switch code {
	case 2, 9, 14, 15, 22, // a bad value, type, depth or encoding
		52, 53, 55, 56, 57, 66, // a bad field name or _id
		121,                      // the collection's validator
		166,                      // the collection is a view
		171, 16755, 16756, 17280, // an index cannot hold the value
		10334, 17419, 17420: // too large
		return true
	}
	return false
}

// isOutage reports whether a code, though given for one document, is about the server.
func isOutage(code int64) bool {
	switch code {
	case 6, 7, 89, 9001, 133, 202, 384, // the network between its members
		91, 189, 10107, 11600, 11601, 11602, 13435, 13436, // a shutdown, an election or a killed operation
		24, 46, 50, 64, 112, 262, // a lock or a time limit
		63, 117, 150, 175, 249, 13388, // collections or chunks are being moved
		82, 83, // a shard gave no result
		146, 292, 365, 462, 12501, 14031, // short of memory, capacity or disk
		codeUnauthorized, 371, 8000: // writes are blocked, or an Atlas quota is used up
		return true
	}
	return false
}

// blamesADocument reports whether a whole command failed because of something in one of its documents.
func blamesADocument(err error) bool {
	const tooDeep, invalidBSON, nonConformantBSON, tooLarge = 15, 22, 378, 10334
	if mongoconn.HasCode(err, tooDeep, invalidBSON, nonConformantBSON, tooLarge) {
		return true
	}
	// A time series refuses some, such as one with a repeated field name, under codes that have no name.
	answer, _ := errors.AsType[mongo.CommandError](err)
	return strings.HasPrefix(answer.Name, "Location") && strings.HasPrefix(answer.Message, "time-series insert failed")
}

// isUnsupported reports whether the server understood a command but does not offer it, at least to this user.
func isUnsupported(err error) bool {
	const (
		illegalOperation, invalidOptions, notSupported = 20, 72, 115
		notInDocumentDB, notInAtlasTier                = 303, 8000
		unknownStage, unknownField                     = 40324, 40415
	)
	return !errors.As(err, new(*auth.Error)) && mongoconn.HasCode(err, codeUnauthorized, codeCommandNotFound,
		illegalOperation, invalidOptions, notSupported, notInDocumentDB, notInAtlasTier, unknownStage, unknownField)
}

// wasAnswered reports whether err is the server's reply to a command, and not the lack of one.
func wasAnswered(err error) bool {
	answer, ok := errors.AsType[mongo.CommandError](err)
	return ok && answer.Code != 0
}

// writeError is the server's verdict on one document of a command.
type writeError struct {
	Index      int      `bson:"index"`
	BulkIndex  int      `bson:"idx"` // bulkWrite's name for Index
	Code       int64    `bson:"code"`
	Message    string   `bson:"errmsg"`
	KeyPattern bson.Raw `bson:"keyPattern"`
	Details    bson.Raw `bson:"errInfo"`
}

func (e *writeError) Error() string {
	if details := e.Details.Lookup("details"); !details.IsZero() {
		return fmt.Sprintf("%s %.500s, code %d", e.Message, details, e.Code)
	}
	return fmt.Sprintf("%.500s, code %d", e.Message, e.Code)
}

func (e *writeError) isDuplicateID() bool {
	keys, _ := e.KeyPattern.Elements()
	return e.Code == codeDuplicateKey && len(keys) == 1 && keys[0].Key() == idField
}

func refusal(err error) string {
	return fmt.Sprintf("MongoDB refused the document (%v); change the record in a pipeline, or the collection's rules and indexes", err)
}
