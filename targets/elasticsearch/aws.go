package elasticsearch

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/datastream-director/datastream/plugins/settings"
)

// AWS is the aws block.
type AWS struct {
	Region          string          `json:"region" required:"true" doc:"The region of the domain, such as eu-west-1."`
	Credentials     string          `json:"credentials" default:"static" enum:"static,profile,environment,web_identity,container,instance,chain" doc:"Where the keys come from. Only chain, which is the AWS SDK's own search, looks in more than one place."`
	AccessKeyID     string          `json:"access_key_id" doc:"The id of a static key."`
	SecretAccessKey settings.Secret `json:"secret_access_key" doc:"The secret of a static key."`
	SessionToken    settings.Secret `json:"session_token" doc:"The token of a static key that is temporary."`
	Profile         string          `json:"profile" doc:"The profile, for profile and chain. Unset, it is AWS_PROFILE, or else default."`
	CredentialsFile settings.Path   `json:"credentials_file" doc:"The file of profiles, which is read again each minute. Unset, it is ~/.aws/credentials."`
}

const (
	fromStatic      = "static"
	fromProfile     = "profile"
	fromEnvironment = "environment"
	fromWebIdentity = "web_identity"
	fromContainer   = "container"
	fromInstance    = "instance"
	fromChain       = "chain"
)

func (s *Settings) checkAWS(problems *settings.Problems) {
	a := s.AWS
	if a == nil {
		return
	}
	signsIn := s.Username != "" || s.APIKey != "" || slices.ContainsFunc(s.URLs, func(u settings.URI) bool { return strings.Contains(string(u), "@") })
	for name := range s.Headers {
		signsIn = signsIn || strings.EqualFold(name, "Authorization")
	}
	switch {
	case signsIn:
		problems.Add("aws", "a signature would replace the user, api_key or Authorization header that is set too; keep one way to sign in")
	case a.Credentials == fromStatic && (a.AccessKeyID == "" || a.SecretAccessKey == ""):
		problems.Add("aws", "access_key_id or secret_access_key is missing; set both, or say where the keys come from, as in credentials: instance")
	case a.Credentials != fromStatic && (a.AccessKeyID != "" || a.SecretAccessKey != "" || a.SessionToken != ""):
		problems.Add("aws.credentials", "the keys that are set here would not be used; remove them, or remove credentials")
	case a.Credentials != fromProfile && a.Credentials != fromChain && (a.Profile != "" || a.CredentialsFile != ""):
		problems.Add("aws", "profile and credentials_file would not be used; set credentials: profile, or remove them")
	}
}

// provider finds the chosen source of credentials. It asks a metadata service only if that is the choice.
func (a *AWS) provider(ctx context.Context) (aws.CredentialsProvider, error) {
	if a.Credentials == fromStatic {
		return credentials.NewStaticCredentialsProvider(a.AccessKeyID, string(a.SecretAccessKey), string(a.SessionToken)), nil
	}
	env, err := config.NewEnvConfig()
	if err != nil {
		return nil, err
	}
	options := []func(*config.LoadOptions) error{config.WithRegion(a.Region), config.WithSharedConfigProfile(a.Profile)}
	if a.CredentialsFile != "" {
		options = append(options, config.WithSharedCredentialsFiles([]string{string(a.CredentialsFile)}))
	}
	switch a.Credentials {
	case fromEnvironment:
		if !env.Credentials.HasKeys() {
			return nil, errors.New("AWS_ACCESS_KEY_ID or AWS_SECRET_ACCESS_KEY is not set")
		}
		return credentials.StaticCredentialsProvider{Value: env.Credentials}, nil
	case fromContainer:
		return containerProvider(&env)
	case fromProfile:
		options = append(options, config.WithSharedConfigProfile(cmp.Or(a.Profile, env.SharedConfigProfile, "default")),
			config.WithEC2IMDSClientEnableState(imds.ClientDisabled))
	}
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	switch {
	case err != nil:
		return nil, err
	case a.Credentials == fromInstance:
		return ec2rolecreds.New(func(o *ec2rolecreds.Options) { o.Client = imds.NewFromConfig(loaded) }), nil
	case a.Credentials == fromWebIdentity && (env.RoleARN == "" || env.WebIdentityTokenFilePath == ""):
		return nil, errors.New("AWS_ROLE_ARN or AWS_WEB_IDENTITY_TOKEN_FILE is not set")
	case a.Credentials == fromWebIdentity:
		return stscreds.NewWebIdentityRoleProvider(sts.NewFromConfig(loaded), env.RoleARN, stscreds.IdentityTokenFile(env.WebIdentityTokenFilePath),
			func(o *stscreds.WebIdentityRoleOptions) { o.RoleSessionName = env.RoleSessionName }), nil
	}
	return loaded.Credentials, nil
}

// containerProvider serves an ECS task's role, and EKS Pod Identity.
func containerProvider(env *config.EnvConfig) (aws.CredentialsProvider, error) {
	const ecsAgent = "http://169.254.170.2"
	address, token := env.ContainerCredentialsEndpoint, env.ContainerAuthorizationToken
	if path := env.ContainerCredentialsRelativePath; path != "" {
		address = ecsAgent + path
	} else if address == "" {
		return nil, errors.New("neither AWS_CONTAINER_CREDENTIALS_RELATIVE_URI nor AWS_CONTAINER_CREDENTIALS_FULL_URI is set")
	}
	if file := os.Getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"); file != "" {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		token = strings.TrimSpace(string(text))
	}
	return endpointcreds.New(address, func(o *endpointcreds.Options) { o.AuthorizationToken = token }), nil
}

// renewal is how long before their end credentials are renewed, and how long those with no end are trusted.
const renewal = time.Minute

// Retrieve starts from nothing each time, so that it sees a file that has been rewritten.
func (a *AWS) Retrieve(ctx context.Context) (keys aws.Credentials, err error) {
	provider, err := a.provider(ctx)
	if err == nil {
		keys, err = provider.Retrieve(ctx)
	}
	if !keys.CanExpire {
		keys.CanExpire, keys.Expires = true, time.Now().Add(2*renewal)
	}
	return keys, err
}

// errNoCredentials is no fault of the search server's address.
var errNoCredentials = errors.New("AWS credentials cannot be had")

// signing adds Signature Version 4. It comes last, since a signature covers the headers and the compressed body.
type signing struct {
	next   http.RoundTripper
	aws    *AWS
	keys   *aws.CredentialsCache
	signer *v4.Signer
}

func withSignature(next http.RoundTripper, a *AWS) http.RoundTripper {
	if a == nil {
		return next
	}
	return signing{next, a, aws.NewCredentialsCache(a, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewal }), v4.NewSigner()}
}

func (s signing) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	keys, err := s.keys.Retrieve(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w from %s (%w); provide them there, or change aws.credentials", errNoCredentials, s.aws.Credentials, err)
	}
	request = request.Clone(ctx)
	digest, err := digestOfBody(request)
	if err != nil {
		return nil, err
	}
	request.Header.Set("X-Amz-Content-Sha256", digest)
	if err := s.signer.SignHTTP(ctx, keys, request, digest, "es", s.aws.Region, time.Now()); err != nil {
		return nil, err
	}
	return s.next.RoundTrip(request)
}

// digestOfBody leaves the request with a body that is still to be read.
func digestOfBody(request *http.Request) (string, error) {
	hash := sha256.New()
	if request.Body != nil && request.Body != http.NoBody {
		var body bytes.Buffer
		body.Grow(int(max(request.ContentLength, 0)) + bytes.MinRead)
		if _, err := body.ReadFrom(request.Body); err != nil {
			return "", err
		}
		hash.Write(body.Bytes())
		request.Body, request.ContentLength = io.NopCloser(&body), int64(body.Len())
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}
