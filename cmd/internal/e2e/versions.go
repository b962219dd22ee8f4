package e2e

import (
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// MongoMajor returns the first number of a server's version.
func MongoMajor(t testing.TB, server *testbed.Mongo) int {
	t.Helper()
	var build struct {
		Version []int `bson:"versionArray"`
	}
	Check(t, server.Client.Database("admin").RunCommand(Context(t), bson.D{{Key: "buildInfo", Value: 1}}).Decode(&build))
	return build.Version[0]
}

// NeedsMongo skips the test on a server that is too old for a feature.
func NeedsMongo(t testing.TB, server *testbed.Mongo, major int, feature string) {
	t.Helper()
	if MongoMajor(t, server) < major {
		t.Skipf("MongoDB has %s only from %d.0", feature, major)
	}
}
