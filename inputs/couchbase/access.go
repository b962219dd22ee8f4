package couchbase

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/couchbase/gocbcore/v10"

	"github.com/datastream-director/datastream/plugins/settings"
)

func (s *Settings) seedConfig(problems *settings.Problems) (seeds gocbcore.SeedConfig) {
	dataPort, managementPort := "11210", 8091
	if s.TLS.Enabled() {
		dataPort, managementPort = "11207", 18091
	}
	for i, host := range s.Hosts {
		if net.ParseIP(host) != nil {
			host = net.JoinHostPort(host, dataPort)
		}
		u, err := url.Parse("//" + host)
		if err != nil || u.Host != host || !isOneHost(u) {
			problems.Add(settings.Item("hosts", i), "this is not the address of one node; write it like cb1.example.com or cb1.example.com:11210, and list several as [a, b]")
			continue
		}
		seeds.MemdAddrs = append(seeds.MemdAddrs, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), dataPort)))
		seeds.HTTPAddrs = append(seeds.HTTPAddrs, net.JoinHostPort(u.Hostname(), strconv.Itoa(cmp.Or(s.ManagementPort, managementPort))))
		if u.Port() == "8091" || u.Port() == "18091" {
			problems.Warn(settings.Item("hosts", i), "%s is the usual port of the management service, not of the data service; leave it out", u.Port())
		}
	}
	return seeds
}

func isOneHost(u *url.URL) bool {
	_, err := strconv.ParseUint(cmp.Or(u.Port(), "1"), 10, 16)
	return err == nil && u.Hostname() != "" && !strings.Contains(u.Host, ",")
}

func (s *Settings) securityConfig(problems *settings.Problems) gocbcore.SecurityConfig {
	config, found := s.TLS.Config()
	*problems = append(*problems, found...)
	who := credentials{PasswordAuthProvider: gocbcore.PasswordAuthProvider{Username: s.Username, Password: string(s.Password)}}
	security := gocbcore.SecurityConfig{Auth: &who, UseTLS: config != nil}
	if config != nil {
		who.certificates = config.Certificates
		// To gocbcore, no provider means the usual roots, and no pool means no verification.
		if config.InsecureSkipVerify {
			security.TLSRootCAProvider = func() *x509.CertPool { return nil }
		} else if config.RootCAs != nil {
			security.TLSRootCAProvider = func() *x509.CertPool { return config.RootCAs }
		}
		if config.ServerName != "" {
			problems.Add("tls.server_name", "each node's certificate is checked against the name that the cluster gives that node; remove server_name")
		}
		if config.MinVersion != tls.VersionTLS12 || config.MaxVersion != tls.VersionTLS13 {
			problems.Add("tls", "the Couchbase client always offers TLS 1.2 and 1.3; remove min_tls_version and max_tls_version, and set the limit on the server")
		}
	}
	if (s.Username == "") != (s.Password == "") || s.Username == "" && len(who.certificates) == 0 {
		problems.Add("username", "username or password is missing; set both, or a client certificate in tls")
	}
	return security
}

type credentials struct {
	gocbcore.PasswordAuthProvider
	certificates []tls.Certificate
}

func (c *credentials) Certificate(gocbcore.AuthCertRequest) (*tls.Certificate, error) {
	if len(c.certificates) == 0 {
		return nil, nil
	}
	return &c.certificates[0], nil
}
