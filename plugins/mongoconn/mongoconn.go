// Package mongoconn is the connection to MongoDB that its input and its target share.
package mongoconn

import (
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/auth"

	"github.com/datastream-director/datastream/plugins/settings"
	"github.com/datastream-director/datastream/plugins/tlsconfig"
)

// Settings say how to reach a deployment.
type Settings struct {
	URI      settings.URI       `json:"uri" required:"true" doc:"The connection string, such as mongodb://host:27017. Its options apply, and mongodb+srv:// works too."`
	Username string             `json:"username" doc:"Replaces the user name in the connection string."`
	Password settings.Secret    `json:"password" doc:"Replaces the password in the connection string."`
	TLS      tlsconfig.Settings `json:"tls" doc:"For a private CA or a client certificate. The connection string can turn on plain TLS."`
}

// Connection makes a client when one is first needed.
type Connection struct {
	settings Settings
	tls      *tls.Config
	hosts    []string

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
	parsed := c.options(uri)
	if err := parsed.Validate(); err != nil {
		if errors.As(err, new(url.EscapeError)) { // its message would quote part of the password
			err = errors.New("a % is not followed by two hex digits")
		}
		problems.Add("uri", "uri is not valid (%v); correct it, and percent-encode any of : / ? # [ ] @ %% in a user name or password", err)
	} else if s.Password != "" && parsed.Auth.Username == "" {
		problems.Add("password", "password needs a user name; set username, or put the user in uri")
	}
	c.hosts = parsed.Hosts
	return c, problems
}

func (c *Connection) options(uri string) *options.ClientOptions {
	s := c.settings
	o := options.Client().SetAppName("director").SetServerSelectionTimeout(5 * time.Second).ApplyURI(uri)
	if c.tls != nil {
		o.SetTLSConfig(c.tls)
	}
	if s.Username == "" && s.Password == "" {
		return o
	}
	if o.Auth == nil {
		o.Auth = &options.Credential{AuthSource: authSource(uri)}
	}
	if s.Username != "" {
		o.Auth.Username = s.Username
	}
	if s.Password != "" {
		o.Auth.Password, o.Auth.PasswordSet = string(s.Password), true
	}
	return o
}

// authSource returns the database that would hold a user named in uri. The driver keeps it only if one is.
func authSource(uri string) string {
	if named := options.Client().ApplyURI(strings.Replace(uri, "://", "://user:password@", 1)); named.Auth != nil {
		return named.Auth.AuthSource
	}
	return ""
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

// SignInRefused reports whether the server turned down the user name or password. A connection that breaks while
// signing in is no refusal.
func SignInRefused(err error) bool {
	return errors.As(err, new(*auth.Error)) && strings.Contains(err.Error(), "AuthenticationFailed")
}
