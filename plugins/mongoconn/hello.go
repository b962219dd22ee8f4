package mongoconn

import (
	"context"
	"errors"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

// Version is a release of MongoDB, by the number of its wire protocol.
type Version int

// The releases that bring something which director uses.
const (
	Version5 Version = 13
	Version6 Version = 17
	Version8 Version = 25
)

// ErrTooOld is the refusal of a server that is older than any which director supports.
var ErrTooOld = errors.New("director needs MongoDB 5.0 or later")

// Server is what a server says of itself.
type Server struct {
	Version Version `bson:"maxWireVersion"`
	SetName string  `bson:"setName"`
	// Unconfigured says that it was started for a replica set which it has not yet joined.
	Unconfigured  bool           `bson:"isreplicaset"`
	Role          string         `bson:"msg"`
	LocalTime     time.Time      `bson:"localTime"`
	OperationTime bson.Timestamp `bson:"operationTime"`
}

// IsRouter reports whether the server is the mongos of a sharded cluster.
func (s Server) IsRouter() bool { return s.Role == "isdbgrid" }

// Hello asks the primary about itself.
func Hello(ctx context.Context, client *mongo.Client) (s Server, err error) {
	// Servers that only resemble MongoDB may lack the command's newer name.
	err = client.Database("admin").RunCommand(ctx, bson.D{{Key: "isMaster", Value: 1}}).Decode(&s)
	// The driver turns the oldest servers away itself, with an error that has no type.
	if err == nil && s.Version < Version5 || err != nil && strings.Contains(err.Error(), "of the Go driver requires at least") {
		return s, ErrTooOld
	}
	return s, err
}
