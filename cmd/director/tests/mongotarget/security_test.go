package mongotarget

import (
	"fmt"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// serverName is the only name in the server's certificate, so each client has to set server_name.
const serverName = "db.test"

func startPrivate(t *testing.T, options testbed.MongoOptions) *testbed.Mongo {
	options.Standalone = true
	private, err := testbed.StartMongo(t.Context(), options)
	e2e.Check(t, err)
	t.Cleanup(func() { private.Close() })
	return private
}

func TestTLS(t *testing.T) {
	t.Parallel()
	ca := e2e.Issue(t, "ca.test", nil)
	client := e2e.Issue(t, "client.test", ca)
	caFile, clientFile, lockedFile := ca.Write(t, nil), client.Write(t, nil), client.Write(t, []byte("open sesame"))
	start := func(t *testing.T, args ...string) *testbed.Mongo {
		return startPrivate(t, testbed.MongoOptions{
			Args: append(args, "--tlsMode", "requireTLS", "--tlsCAFile", caFile, "--tlsCertificateKeyFile", e2e.Issue(t, serverName, ca).Write(t, nil)),
			TLS:  client.Client(ca, serverName),
		})
	}
	oneWay, mutual := start(t, "--tlsAllowConnectionsWithoutCertificates", "--tlsDisabledProtocols", "TLS1_3"), start(t)
	trust := fmt.Sprintf("status: true, server_name: %s, ca_name: %q", serverName, caFile)

	for name, c := range map[string]struct {
		server       *testbed.Mongo
		tls, refusal string
	}{
		"a private CA":         {oneWay, trust, ""},
		"no verification":      {oneWay, "verify: false", ""},
		"a client certificate": {mutual, trust + fmt.Sprintf(", cert_name: %q, key_name: %[1]q", clientFile), ""},
		"an encrypted key":     {mutual, trust + fmt.Sprintf(", cert_name: %q, key_name: %[1]q, passphrase: open sesame", lockedFile), ""},

		"no TLS":                {oneWay, "status: false", "cannot reach"},
		"an unknown CA":         {oneWay, "server_name: " + serverName, "set tls.ca_name"},
		"another name":          {oneWay, fmt.Sprintf("server_name: other.test, ca_name: %q", caFile), "not other.test"},
		"too old a version":     {oneWay, trust + ", min_tls_version: tls1.3", "cannot reach"},
		"no client certificate": {mutual, trust, "cannot reach"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t).on(c.server)
			s.lines(`{"_id":1}`)
			if c.refusal != "" {
				s.uri += "&serverSelectionTimeoutMS=700"
			}
			s.load("collection: c, tls: {" + c.tls + "}")
			if c.refusal == "" {
				s.Once(exitOK)
				s.holds("c", `{"_id":1}`)
				return
			}
			e2e.Until(t, func() error { // on a busy machine the short timeout can come before the handshake's end
				if output := s.Run(exitFailure, "check").Output(); !strings.Contains(output, c.refusal) {
					return fmt.Errorf("got %s, want %q", output, c.refusal)
				}
				return nil
			})
		})
	}
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	const password = "p@ss:w/rd 100%"
	private := startPrivate(t, testbed.MongoOptions{Auth: true})
	anonymous := "mongodb://" + private.Addrs()[0] + "/?directConnection=true"
	for _, command := range []string{
		`{"createUser":"shipper","pwd":"` + password + `","roles":[{"role":"readWrite","db":"observability"}]}`,
		`{"createUser":"reader","pwd":"` + password + `","roles":[{"role":"read","db":"observability"}]}`,
		`{"createRole":"inserter","roles":[],"privileges":[{"resource":{"db":"observability","collection":""},"actions":["insert"]}]}`,
		`{"createUser":"inserter","pwd":"` + password + `","roles":["inserter"]}`,
	} {
		e2e.Check(t, private.Client.Database("admin").RunCommand(t.Context(), parse(t, command)).Err())
	}
	scene := func(t *testing.T) *scene {
		s := newScene(t).on(private).inDatabase("observability")
		s.uri = anonymous
		s.lines(`{"n":1}`)
		return s
	}

	t.Run("the example with a secret", func(t *testing.T) {
		s := scene(t)
		s.Write("secrets/mongodb-password", password+"\n")
		s.example("mongodb-atlas.yaml", strings.Replace(anonymous, "://", "://stale:stale@", 1))
		s.Once(exitOK)
		s.hasCounts(map[string]int64{"events": 1})
	})
	t.Run("a user who may only insert", func(t *testing.T) {
		s := scene(t)
		s.load(fmt.Sprintf("collection: events, username: inserter, password: %q", password))
		for range 2 {
			s.forget()
			s.Once(exitOK)
			s.hasCounts(map[string]int64{"events": 2})
		}
	})
	for refusal, properties := range map[string]string{
		"check username and password": "username: shipper, password: not-shown",
		"requires authentication":     "",
		"may not insert":              fmt.Sprintf("username: reader, password: %q", password),
	} {
		t.Run(refusal, func(t *testing.T) {
			s := scene(t)
			s.load("collection: refused", properties)
			if output := s.Once(exitFailure).Output(); !strings.Contains(output, refusal) || strings.Contains(output, "not-shown") || strings.Contains(output, password) {
				t.Errorf("got %s", output)
			}
		})
	}
}
