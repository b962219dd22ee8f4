package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/youmark/pkcs8"
)

// Identity is a certificate and its key.
type Identity struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// Issue makes a certificate, or a CA if there is no issuer.
func Issue(t testing.TB, name string, issuer *Identity) *Identity {
	key := Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name, Organization: []string{name}}, DNSNames: []string{name},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	if issuer == nil {
		template.IsCA, template.BasicConstraintsValid, template.KeyUsage = true, true, x509.KeyUsageCertSign
		issuer = &Identity{template, key}
	}
	der := Must(x509.CreateCertificate(rand.Reader, template, issuer.cert, key.Public(), issuer.key))(t)
	return &Identity{Must(x509.ParseCertificate(der))(t), key}
}

// Subject returns the certificate's subject, in the form of RFC 2253.
func (i *Identity) Subject() string { return i.cert.Subject.String() }

// Write makes a file with the certificate and its key, which is encrypted if there is a passphrase.
func (i *Identity) Write(t testing.TB, passphrase []byte) string {
	key := &pem.Block{Type: "PRIVATE KEY", Bytes: Must(pkcs8.MarshalPrivateKey(i.key, passphrase, nil))(t)}
	if passphrase != nil {
		key.Type = "ENCRYPTED PRIVATE KEY"
	}
	path := filepath.Join(t.TempDir(), "identity.pem")
	Check(t, os.WriteFile(path, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.cert.Raw}), pem.EncodeToMemory(key)...), 0o600))
	return path
}

// Client returns the settings with which the identity connects to a server that a CA has vouched for.
func (i *Identity) Client(ca *Identity, serverName string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(ca.cert)
	return &tls.Config{RootCAs: roots, ServerName: serverName, Certificates: []tls.Certificate{{Certificate: [][]byte{i.cert.Raw}, PrivateKey: i.key}}}
}
