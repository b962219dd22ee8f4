package tlsconfig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/youmark/pkcs8"

	"github.com/datastream-director/datastream/plugins/settings"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func encode(kind string, der []byte) settings.Path {
	return settings.Path(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func newPair() (settings.Path, *ecdsa.PrivateKey) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	return encode("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))), key
}

func parse(t *testing.T, text string) Settings {
	t.Helper()
	s, problems := settings.Parse[Settings](text)
	if problems != nil {
		t.Fatal(problems)
	}
	return s
}

func TestAnySettingTurnsTLSOnUnlessStatusSaysOtherwise(t *testing.T) {
	for text, want := range map[string]bool{
		"": false, "status: true": true, "server_name: db": true, "min_tls_version: tls1.3": true,
		"{status: false, server_name: db}": false,
	} {
		if config, _ := parse(t, text).Config(); (config != nil) != want {
			t.Errorf("%q: got %v", text, config)
		}
	}
}

func TestDefaultsVerifyAndRefuseOldVersions(t *testing.T) {
	config, problems := parse(t, "status: true").Config()
	if problems != nil || config.InsecureSkipVerify || config.RootCAs != nil || config.MinVersion != tls.VersionTLS12 || config.MaxVersion != tls.VersionTLS13 {
		t.Errorf("got %+v and %v", config, problems)
	}
	config, problems = parse(t, "verify: false").Config()
	if !config.InsecureSkipVerify || len(problems) != 1 || !problems[0].Warning {
		t.Errorf("verify off: got %v", problems)
	}
}

func TestEveryFormOfKeyLoads(t *testing.T) {
	cert, key := newPair()
	plain := encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key)))
	file := filepath.Join(t.TempDir(), "both.pem")
	if err := os.WriteFile(file, []byte("\uFEFF"+cert+plain), 0o600); err != nil {
		t.Fatal(err)
	}
	//nolint:staticcheck // OpenSSL's traditional keys are still in use.
	legacy := must(x509.EncryptPEMBlock(rand.Reader, "EC PRIVATE KEY", must(x509.MarshalECPrivateKey(key)), []byte("open"), x509.PEMCipherAES256))
	for name, source := range map[string]settings.Path{
		"text":             plain,
		"a combined file":  settings.Path(file),
		"encrypted PKCS 8": encode("ENCRYPTED PRIVATE KEY", must(pkcs8.MarshalPrivateKey(key, []byte("open"), nil))),
		"encrypted legacy": settings.Path(pem.EncodeToMemory(legacy)),
	} {
		s := parse(t, "passphrase: open")
		s.CA, s.Cert, s.Key = cert, settings.Path(file), source
		if config, problems := s.Config(); problems != nil || !key.Equal(config.Certificates[0].PrivateKey) {
			t.Errorf("%s: %v", name, problems)
		}
	}
}

func TestProblems(t *testing.T) {
	cert, key := newPair()
	otherCert, _ := newPair()
	locked := encode("ENCRYPTED PRIVATE KEY", must(pkcs8.MarshalPrivateKey(key, []byte("open"), nil)))
	for want, s := range map[string]Settings{
		"tls.ca_name: ca_name cannot be read":           {CA: settings.Path(filepath.Join(t.TempDir(), "absent.pem"))},
		"tls.ca_name: ca_name holds no certificate":     {CA: locked},
		"tls: a client certificate needs both":          {Cert: cert},
		"tls.key_name: key_name is encrypted":           {Cert: cert, Key: locked},
		"tls.key_name: key_name cannot be decrypted":    {Cert: cert, Key: locked, Passphrase: "shut"},
		"tls.key_name: the client certificate is":       {Cert: otherCert, Key: locked, Passphrase: "open"},
		"tls.min_tls_version: min_tls_version is above": {MinVersion: "tls1.3", MaxVersion: "tls1.2"},
	} {
		s.Verify = true
		if _, problems := s.Config(); len(problems) != 1 || !strings.HasPrefix(problems[0].String(), want) {
			t.Errorf("got %v, want %s", problems, want)
		}
	}
}
