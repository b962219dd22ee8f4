package mongoconn

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/datastream-director/datastream/plugins/settings"
)

func parse(t *testing.T, text string) (*Connection, settings.Problems) {
	t.Helper()
	s, problems := settings.Parse[Settings]("{" + text + "}")
	if problems != nil {
		t.Fatal(problems)
	}
	return New(s)
}

func TestSettingsReplaceTheUserInTheURI(t *testing.T) {
	for text, want := range map[string][3]string{
		`uri: "mongodb://old:stale@localhost/shop", username: new, password: fresh`:               {"new", "fresh", "shop"},
		`uri: "mongodb://o%40ld:stale@localhost", password: "a b+c:/@%?"`:                         {"o@ld", "a b+c:/@%?", "admin"},
		`uri: "mongodb://old:kept@localhost", username: "n:ew"`:                                   {"n:ew", "kept", "admin"},
		`uri: "mongodb://localhost/shop?authSource=users", username: new, password: fresh`:        {"new", "fresh", "users"},
		`uri: "mongodb://localhost/?authMechanism=SCRAM-SHA-256", username: new, password: fresh`: {"new", "fresh", "admin"},
	} {
		c, problems := parse(t, text)
		if problems != nil {
			t.Errorf("%s: %v", text, problems)
			continue
		}
		auth := c.options(string(c.settings.URI)).Auth
		if got := [3]string{auth.Username, auth.Password, auth.AuthSource}; got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestProblemsNameTheSettingAndNoPassword(t *testing.T) {
	for text, field := range map[string]string{
		`uri: "localhost:27017"`:                                           "uri",
		`uri: "mongodb://me:hunter%zz@localhost"`:                          "uri",
		`uri: "mongodb://me:hun/ter@localhost"`:                            "uri",
		`uri: "mongodb://me:x@hunter@localhost"`:                           "uri",
		`uri: "mongodb://localhost/?w=-2", password: hunter, username: me`: "uri",
		`uri: "mongodb://localhost", auth_mechanism: x509`:                 "auth_mechanism",
		`uri: "mongodb://localhost", auth_mechanism: aws, username: me`:    "password",
		`uri: "mongodb://localhost", aws_session_token: hunter`:            "aws_session_token",
		`uri: "mongodb://localhost", password: hunter`:                     "password",
	} {
		_, problems := parse(t, text)
		if len(problems) != 1 || problems[0].Field != field || strings.Contains(problems[0].Message, "hun") {
			t.Errorf("%s: got %v, want one problem in %s", text, problems, field)
		}
	}
}

func TestSeedListIsNotLookedUp(t *testing.T) {
	c, problems := parse(t, `uri: "mongodb+srv://cluster.example.invalid/?srvMaxHosts=2&w=2"`)
	if problems != nil || c.WriteConcern().W != 2 {
		t.Errorf("got %v and %v", problems, c.WriteConcern())
	}
}

func TestWritesWaitForAMajorityByDefault(t *testing.T) {
	c, _ := parse(t, `uri: "mongodb://localhost/?journal=true"`)
	if concern := c.WriteConcern(); concern.W != "majority" || !*concern.Journal {
		t.Errorf("got %+v", concern)
	}
}

func TestDocumentDBGetsNoRetryableWrites(t *testing.T) {
	c, _ := parse(t, `uri: "mongodb://shop.cluster-x.eu-west-1.docdb.amazonaws.com"`)
	if retry := c.options(string(c.settings.URI)).RetryWrites; retry == nil || *retry {
		t.Error("writes are retryable")
	}
}

func TestServersHaveOneSpelling(t *testing.T) {
	c, _ := parse(t, `uri: "mongodb://127.0.0.1,[::1]:27018,DB.Example.invalid"`)
	want := []string{"mongodb://localhost:27017", "mongodb://localhost:27018", "mongodb://db.example.invalid:27017"}
	if got := c.Servers(); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestHasCode(t *testing.T) {
	err := fmt.Errorf("find: %w", mongo.CommandError{Code: 13})
	if !HasCode(err, 48, 13) || HasCode(err, 48) || HasCode(nil, 13) {
		t.Error("HasCode does not tell the codes apart")
	}
}
