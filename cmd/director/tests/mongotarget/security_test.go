package mongotarget

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/youmark/pkcs8"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// serverName is the only name in the server's certificate, so each client has to set server_name.
const serverName = "db.test"

type identity struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// issue makes a certificate, or a CA if there is no issuer.
func issue(t *testing.T, name string, issuer *identity) *identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	e2e.Check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	if issuer == nil {
		template.IsCA, template.BasicConstraintsValid, template.KeyUsage = true, true, x509.KeyUsageCertSign
		issuer = &identity{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.cert, key.Public(), issuer.key)
	e2e.Check(t, err)
	cert, err := x509.ParseCertificate(der)
	e2e.Check(t, err)
	return &identity{cert, key}
}

// write makes a file with the certificate and its key, which is encrypted if there is a passphrase.
func (i *identity) write(t *testing.T, passphrase []byte) string {
	der, err := pkcs8.MarshalPrivateKey(i.key, passphrase, nil)
	e2e.Check(t, err)
	key := &pem.Block{Type: "PRIVATE KEY", Bytes: der}
	if passphrase != nil {
		key.Type = "ENCRYPTED PRIVATE KEY"
	}
	path := filepath.Join(t.TempDir(), "identity.pem")
	e2e.Check(t, os.WriteFile(path, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.cert.Raw}), pem.EncodeToMemory(key)...), 0o600))
	return path
}

func startPrivate(t *testing.T, options testbed.MongoOptions) *testbed.Mongo {
	options.Standalone = true
	private, err := testbed.StartMongo(t.Context(), options)
	e2e.Check(t, err)
	t.Cleanup(func() { private.Close() })
	return private
}

func TestTLS(t *testing.T) {
	t.Parallel()
	ca := issue(t, "ca.test", nil)
	client, roots := issue(t, "client.test", ca), x509.NewCertPool()
	roots.AddCert(ca.cert)
	caFile, clientFile, lockedFile := ca.write(t, nil), client.write(t, nil), client.write(t, []byte("open sesame"))
	start := func(t *testing.T, args ...string) *testbed.Mongo {
		return startPrivate(t, testbed.MongoOptions{
			Args: append(args, "--tlsMode", "requireTLS", "--tlsCAFile", caFile, "--tlsCertificateKeyFile", issue(t, serverName, ca).write(t, nil)),
			TLS:  &tls.Config{RootCAs: roots, ServerName: serverName, Certificates: []tls.Certificate{{Certificate: [][]byte{client.cert.Raw}, PrivateKey: client.key}}},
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
			} else if output := s.Run(exitFailure, "check").Output(); !strings.Contains(output, c.refusal) {
				t.Errorf("got %s, want %q", output, c.refusal)
			}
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
