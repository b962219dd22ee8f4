// Package mongoconn is the connection to MongoDB that its input and its target share.
package mongoconn

import (
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"

	"github.com/datastream-director/datastream/plugins/settings"
	"github.com/datastream-director/datastream/plugins/tlsconfig"
)

// Settings say how to reach a deployment.
type Settings struct {
	URI      settings.URI       `json:"uri" required:"true" doc:"The connection string, such as mongodb://host:27017. Its options apply, and mongodb+srv:// works too."`
	Username string             `json:"username" doc:"Replaces the user name in the connection string."`
	Password settings.Secret    `json:"password" doc:"Replaces the password in the connection string."`
	TLS      tlsconfig.Settings `json:"tls" doc:"For a private CA or a client certificate. The connection string can turn on plain TLS."`

	AuthMechanism   string          `json:"auth_mechanism" enum:"x509,aws" doc:"Signs in otherwise than by password. x509 uses the client certificate in tls. aws uses username and password as an access key or, without them, the role that the process runs in."`
	AWSSessionToken settings.Secret `json:"aws_session_token" doc:"The session token of a temporary access key."`
}

// Connection makes a client when one is first needed.
type Connection struct {
	settings     Settings
	tls          *tls.Config
	hosts        []string
	mechanism    string
	writeConcern writeconcern.WriteConcern

	mu     sync.Mutex
	client *mongo.Client
}

var srvOptions = regexp.MustCompile(`(?i)srv(MaxHosts|ServiceName)=[^&]*&?`)

// New checks the settings, with no network.
func New(s Settings) (*Connection, settings.Problems) {
	tlsConfig, problems := s.TLS.Config()
	c := &Connection{settings: s, tls: tlsConfig}
	uri := string(s.URI)
	if rest, ok := strings.CutPrefix(uri, "mongodb+srv://"); ok { // the driver would ask DNS while it parses
		uri = "mongodb://" + strings.TrimRight(srvOptions.ReplaceAllString(rest, ""), "&?")
	}
	if !strings.HasPrefix(uri, "mongodb://") {
		problems.Add("uri", "uri is not a MongoDB connection string; write it like mongodb://host:27017 or mongodb+srv://cluster.example.net")
		return c, problems
	}
	if _, user, _ := splitUser(s.withUser(uri)); s.Password != "" && strings.HasPrefix(user, ":") {
		problems.Add("password", "password needs a user name; set username, or put the user in uri")
		return c, problems
	}
	parsed := c.options(uri)
	if err := parsed.Validate(); err != nil {
		if errors.As(err, new(url.EscapeError)) { // its message would quote part of the password
			err = errors.New("a % is not followed by two hex digits")
		}
		problems.Add("uri", "uri is not valid (%v); correct it, and percent-encode any of : / ? # [ ] @ %% in a user name or password", err)
	}
	s.checkMechanism(parsed, &problems)
	if parsed.Auth != nil {
		c.mechanism = strings.ToUpper(parsed.Auth.AuthMechanism)
	}
	if parsed.WriteConcern != nil {
		c.writeConcern = *parsed.WriteConcern
	}
	c.hosts = parsed.Hosts
	return c, problems
}

func (c *Connection) options(uri string) *options.ClientOptions {
	o := options.Client().SetAppName("director").SetServerSelectionTimeout(5 * time.Second).ApplyURI(c.settings.withUser(uri))
	if c.tls != nil {
		o.SetTLSConfig(c.tls)
	}
	o.Auth = c.settings.withMechanism(o.Auth)
	if o.RetryWrites == nil && slices.ContainsFunc(o.Hosts, IsDocumentDB) {
		o.SetRetryWrites(false) // it refuses them
	}
	return o
}

// IsDocumentDB reports whether an address is one of Amazon DocumentDB.
func IsDocumentDB(host string) bool { return strings.Contains(host, ".docdb.amazonaws.com") }

// withUser puts username and password into a connection string. The driver reads authSource and authMechanism,
// from the string or from DNS, only together with a user.
func (s Settings) withUser(uri string) string {
	if s.Username == "" && s.Password == "" {
		return uri
	}
	scheme, user, rest := splitUser(uri)
	name, password, hasPassword := strings.Cut(user, ":")
	if s.Username != "" {
		name = escape(s.Username)
	}
	if s.Password != "" {
		password, hasPassword = escape(string(s.Password)), true
	}
	if hasPassword {
		name += ":" + password
	}
	return scheme + "://" + name + "@" + rest
}

// splitUser cuts a connection string where the driver does.
func splitUser(uri string) (scheme, user, rest string) {
	scheme, rest, _ = strings.Cut(uri, "://")
	if user, after, ok := strings.Cut(rest, "@"); ok {
		return scheme, user, after
	}
	return scheme, "", rest
}

func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// WriteConcern returns that of the connection string. Where that has no w, writes wait for a majority, so that
// a failover cannot undo them.
func (c *Connection) WriteConcern() *writeconcern.WriteConcern {
	concern := c.writeConcern
	if concern.W == nil {
		concern.W = writeconcern.WCMajority
	}
	return &concern
}

// Client returns the one client of this connection. The driver connects in the background, and keeps doing so.
func (c *Connection) Client() (*mongo.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client != nil {
		return c.client, nil
	}
	var err error
	c.client, err = mongo.Connect(c.options(string(c.settings.URI)))
	return c.client, err
}

// Servers names the hosts in the connection string so that two spellings of one compare equal.
func (c *Connection) Servers() []string {
	servers := make([]string, len(c.hosts))
	for i, address := range c.hosts {
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			host, port = strings.Trim(address, "[]"), "27017"
		}
		if net.ParseIP(host).IsLoopback() {
			host = "localhost"
		}
		servers[i] = "mongodb://" + net.JoinHostPort(strings.ToLower(host), port)
	}
	return servers
}

// HasCode reports whether err is the server's, with one of the codes.
func HasCode(err error, codes ...int) bool {
	server, ok := errors.AsType[mongo.ServerError](err)
	for _, code := range codes {
		if ok && server.HasErrorCode(code) {
			return true
		}
	}
	return false
}

// CertificateRefused reports whether no server could be used because the certificate of each failed verification.
func CertificateRefused(err error) bool {
	selection, ok := errors.AsType[topology.ServerSelectionError](err)
	if !ok {
		return false
	}
	for _, server := range selection.Desc.Servers {
		if !errors.As(server.LastError, new(*tls.CertificateVerificationError)) {
			return false
		}
	}
	return len(selection.Desc.Servers) > 0
}
