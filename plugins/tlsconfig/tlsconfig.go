// Package tlsconfig is the tls block that every plugin with a server shares.
package tlsconfig

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/youmark/pkcs8"

	"github.com/datastream-director/datastream/plugins/settings"
)

// Settings is the tls block.
type Settings struct {
	Status     *bool           `json:"status" doc:"Turns TLS on with the settings below. Unset, it is on if any of them is set."`
	Verify     bool            `json:"verify" default:"true" doc:"Verifies the server's certificate."`
	CA         settings.Path   `json:"ca_name" doc:"The certificates to trust instead of the system's: a PEM file's path, or PEM text."`
	Cert       settings.Path   `json:"cert_name" doc:"The client certificate, for mutual TLS: a PEM file's path, or PEM text."`
	Key        settings.Path   `json:"key_name" doc:"The client certificate's private key: a PEM file's path, or PEM text."`
	Passphrase settings.Secret `json:"passphrase" doc:"Unlocks an encrypted private key."`
	ServerName string          `json:"server_name" doc:"The name to expect in the server's certificate, if it is not that of the address."`
	MinVersion string          `json:"min_tls_version" default:"tls1.2" enum:"tls1.0,tls1.1,tls1.2,tls1.3" doc:"The lowest protocol version to accept."`
	MaxVersion string          `json:"max_tls_version" default:"tls1.3" enum:"tls1.0,tls1.1,tls1.2,tls1.3" doc:"The highest protocol version to accept."`
}

// Enabled reports whether the block asks for TLS. A forgotten status must not send in the clear what the user
// meant to protect.
func (s Settings) Enabled() bool {
	if s.Status != nil {
		return *s.Status
	}
	return !s.Verify || s.CA != "" || s.Cert != "" || s.Key != "" || s.ServerName != "" ||
		s.MinVersion != "tls1.2" || s.MaxVersion != "tls1.3"
}

// Config returns nil if the block is not enabled. The problems' fields start with "tls".
func (s Settings) Config() (*tls.Config, settings.Problems) {
	if !s.Enabled() {
		return nil, nil
	}
	var problems settings.Problems
	versions := map[string]uint16{
		"tls1.0": tls.VersionTLS10, "tls1.1": tls.VersionTLS11, "tls1.2": tls.VersionTLS12, "tls1.3": tls.VersionTLS13,
	}
	config := &tls.Config{
		InsecureSkipVerify: !s.Verify, ServerName: s.ServerName,
		MinVersion: versions[s.MinVersion], MaxVersion: versions[s.MaxVersion],
	}
	if config.MaxVersion != 0 && config.MinVersion > config.MaxVersion {
		problems.Add("tls.min_tls_version", "min_tls_version is above max_tls_version; lower the one or raise the other")
	}
	if !s.Verify {
		problems.Warn("tls.verify", "verify is off, so anyone on the network can pose as the server; set ca_name to its CA instead")
	}
	if s.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if data, err := readPEM(s.CA); err != nil {
			problems.Add("tls.ca_name", "ca_name %v", err)
		} else if !config.RootCAs.AppendCertsFromPEM(data) {
			problems.Add("tls.ca_name", "ca_name holds no certificate; give it one in PEM form")
		}
	}
	if s.Cert != "" || s.Key != "" {
		config.Certificates = s.clientCertificate(&problems)
	}
	return config, problems
}

func (s Settings) clientCertificate(problems *settings.Problems) []tls.Certificate {
	if s.Cert == "" || s.Key == "" {
		problems.Add("tls", "a client certificate needs both cert_name and key_name; add the other")
		return nil
	}
	cert, err := readPEM(s.Cert)
	if err != nil {
		problems.Add("tls.cert_name", "cert_name %v", err)
		return nil
	}
	key, err := readPEM(s.Key)
	if err == nil {
		key, err = decrypt(key, []byte(s.Passphrase))
	}
	if err != nil {
		problems.Add("tls.key_name", "key_name %v", err)
		return nil
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		problems.Add("tls.key_name", "the client certificate is unusable (%v); give cert_name and key_name a matching pair in PEM form", err)
	}
	return []tls.Certificate{pair}
}

func readPEM(source settings.Path) ([]byte, error) {
	text := string(source)
	if !strings.Contains(text, "-----BEGIN ") {
		data, err := os.ReadFile(text)
		if err != nil {
			return nil, fmt.Errorf("cannot be read (%w); give it a PEM file's path, or PEM text", err)
		}
		text = string(data)
	}
	return []byte(strings.TrimPrefix(text, "\uFEFF")), nil
}

// decrypt returns the PEM of a private key in the clear.
func decrypt(data, passphrase []byte) ([]byte, error) {
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		legacy := x509.IsEncryptedPEMBlock(block) //nolint:staticcheck // OpenSSL's traditional keys are still in use.
		if !legacy && block.Type != "ENCRYPTED PRIVATE KEY" {
			continue
		}
		if len(passphrase) == 0 {
			return nil, errors.New("is encrypted; set passphrase")
		}
		var der []byte
		var err error
		if legacy {
			der, err = x509.DecryptPEMBlock(block, passphrase) //nolint:staticcheck // As above.
		} else if key, parseErr := pkcs8.ParsePKCS8PrivateKey(block.Bytes, passphrase); parseErr != nil {
			err = parseErr
		} else {
			der, err = x509.MarshalPKCS8PrivateKey(key)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot be decrypted (%w); check passphrase", err)
		}
		return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), nil
	}
	return data, nil
}
