package mongoconn

import (
	"errors"
	"strings"

	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/auth"

	"github.com/datastream-director/datastream/plugins/settings"
)

const (
	mechanismX509 = "x509"
	mechanismAWS  = "aws"
)

// withMechanism returns the credential of the connection string, which may be nil, under auth_mechanism.
func (s Settings) withMechanism(credential *options.Credential) *options.Credential {
	if s.AuthMechanism == "" {
		return credential
	}
	external := options.Credential{AuthMechanism: auth.MongoDBX509, AuthSource: "$external"}
	if credential != nil {
		external.Username, external.Password, external.PasswordSet = credential.Username, credential.Password, credential.PasswordSet
	}
	if s.AuthMechanism == mechanismAWS {
		external.AuthMechanism = auth.MongoDBAWS
	}
	if s.AWSSessionToken != "" {
		external.AuthMechanismProperties = map[string]string{"AWS_SESSION_TOKEN": string(s.AWSSessionToken)}
	}
	return &external
}

func (s Settings) checkMechanism(o *options.ClientOptions, problems *settings.Problems) {
	hasUser, hasPassword := o.Auth != nil && o.Auth.Username != "", o.Auth != nil && o.Auth.Password != ""
	switch {
	case s.AWSSessionToken != "" && (s.AuthMechanism != mechanismAWS || !hasUser):
		problems.Add("aws_session_token", "aws_session_token goes with temporary keys; set auth_mechanism: aws, username and password too")
	case s.AuthMechanism == mechanismAWS && hasUser != hasPassword:
		problems.Add("password", "AWS needs the access key id as username and the secret key as password; set both, or neither to use a role")
	case s.AuthMechanism == mechanismX509 && hasPassword:
		problems.Add("password", "a certificate needs no password; remove it")
	case s.AuthMechanism == mechanismX509 && (o.TLSConfig == nil || len(o.TLSConfig.Certificates) == 0):
		problems.Add("auth_mechanism", "x509 signs in with a client certificate; set tls.cert_name and tls.key_name")
	}
}

// SignInRefused reports whether the server turned down the user, or the way of signing in. A connection that breaks
// while signing in is no refusal.
func SignInRefused(err error) bool {
	if !errors.As(err, new(*auth.Error)) {
		return false
	}
	text := err.Error()
	return strings.Contains(text, "AuthenticationFailed") || strings.Contains(text, "UserNotFound") || strings.Contains(text, "MechanismUnavailable")
}

// SignInRemedy says what to check after a refusal.
func (c *Connection) SignInRemedy() string {
	switch c.mechanism {
	case auth.MongoDBX509:
		return "check that the subject of the client certificate is a user of the database $external"
	case auth.MongoDBAWS:
		return "check that the server offers MONGODB-AWS, and that the ARN of the keys or the role is a user of the database $external"
	}
	return "check username and password, and authSource in uri"
}
