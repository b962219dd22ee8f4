package mongodb

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/plugins/mongoconn"
	"github.com/datastream-director/datastream/plugins/sdk"
)

// Check implements sdk.Checker. A refusal stops the target only until it has once been let in: after that the
// settings are known to be good, and what changed on the server can change back.
func (t *target) Check(ctx context.Context) error {
	err := t.check(ctx)
	var remedy string
	switch {
	case err == nil:
		t.checked.Store(true)
		return nil
	case errors.Is(err, mongoconn.ErrTooOld):
		remedy = "upgrade the server"
	case mongoconn.SignInRefused(err):
		remedy = t.server.connection.SignInRemedy()
	case mongoconn.CertificateRefused(err):
		remedy = "set tls.ca_name to the server's CA, or tls.server_name to the name in its certificate"
	case mongoconn.HasCode(err, codeUnauthorized), errors.Is(err, errNoInsert):
		remedy = "set username and password to a user with the readWrite role there"
	default:
		return fmt.Errorf("cannot reach the MongoDB database %s (%w); check uri, the network and the tls block", t.settings.Database, err)
	}
	err = fmt.Errorf("cannot use the MongoDB database %s (%w); %s", t.settings.Database, err, remedy)
	if t.checked.Load() {
		return err
	}
	return sdk.Fatalf("%w", err)
}

var errNoInsert = errors.New("the user may not insert into it")

type privilege struct {
	Resource struct {
		Database *string `bson:"db"` // empty for every database
		Any      bool    `bson:"anyResource"`
	} `bson:"resource"`
	Actions []string `bson:"actions"`
}

func (t *target) check(ctx context.Context) error {
	if t.checked.Load() {
		_, err := command(ctx, t.server, "admin", bson.D{{Key: "ping", Value: 1}})
		return err
	}
	if err := t.server.greet(ctx); err != nil {
		return err
	}
	// Unlike a ping, this fails on a server that demands a sign-in and got none.
	listDatabases := bson.D{{Key: "listDatabases", Value: 1}, {Key: "nameOnly", Value: true}, {Key: "authorizedDatabases", Value: true}}
	if _, err := command(ctx, t.server, "admin", listDatabases); err != nil {
		return err
	}
	reply, err := command(ctx, t.server, "admin", bson.D{{Key: "connectionStatus", Value: 1}, {Key: "showPrivileges", Value: true}})
	if isUnsupported(err) {
		return nil
	} else if err != nil {
		return err
	}
	var status struct {
		Auth struct {
			Privileges []privilege `bson:"authenticatedUserPrivileges"`
		} `bson:"authInfo"`
	}
	if err := bson.Unmarshal(reply, &status); err != nil {
		return err
	}
	// Servers that only resemble MongoDB may list no privileges at all.
	if len(status.Auth.Privileges) > 0 && !slices.ContainsFunc(status.Auth.Privileges, t.allowsInsert) {
		return errNoInsert
	}
	return nil
}

func (t *target) allowsInsert(p privilege) bool {
	database := p.Resource.Database
	covers := p.Resource.Any || database != nil && (*database == "" || namePattern(t.settings.Database).MatchString(*database))
	return covers && (slices.Contains(p.Actions, "insert") || slices.Contains(p.Actions, "anyAction"))
}
