// Package oss is the input that reads objects from Alibaba Cloud OSS when a queue in SMQ announces them.
package oss

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"

	alioss "github.com/aliyun/alibabacloud-oss-go-sdk-v2/oss"
	"github.com/aliyun/alibabacloud-oss-go-sdk-v2/oss/credentials"
	"github.com/aliyun/alibabacloud-oss-go-sdk-v2/oss/transport"

	"github.com/datastream-director/datastream/plugins/codec"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Plugin returns the OSS input.
func Plugin() sdk.Plugin {
	return sdk.NewInput("oss", "Reads objects from Alibaba Cloud OSS as SMQ announces them.", configure)
}

type input struct {
	settings Settings
	env      *sdk.Env
	client   *alioss.Client
	queue    *queue
	codec    *codec.Codec
	exclude  *regexp.Regexp

	probed   atomic.Bool
	missing  atomic.Int64
	troubles troubles
}

func configure(s Settings, env *sdk.Env) (sdk.Input, settings.Problems) {
	decoder, problems := codec.New(s.Settings)
	endpoint := s.locate(&problems)
	queueEndpoint := parseEndpoint("mns_settings.endpoint", s.Queue.Endpoint, "https", &problems)
	s.checkNames(&problems)
	s.checkCredentials(&problems)
	exclude, err := regexp.Compile(s.ExcludePattern)
	if err != nil {
		problems.Add("exclude_pattern", "exclude_pattern is not a regular expression (%v); write it in Go's syntax, which has no lookaround", err)
	}
	tlsConfig, tlsProblems := s.TLS.Config()
	if problems = append(problems, tlsProblems...); problems.Err() != nil {
		return nil, problems
	}

	keys := credentials.NewStaticCredentialsProvider(s.AccessKeyID, string(s.AccessKeySecret), string(s.SecurityToken))
	if s.RAMRole != "" {
		keys = roleCredentials(metadataService, s.RAMRole)
	}
	tune := func(connections int) func(*http.Transport) {
		return func(t *http.Transport) {
			t.MaxConnsPerHost, t.MaxIdleConnsPerHost, t.MaxIdleConns = connections, connections, 0
			// Otherwise Go asks for gzip and unpacks it, which spoils offsets and checksums.
			t.DisableCompression = true
			t.Proxy, t.TLSClientConfig = http.ProxyFromEnvironment, cmp.Or(tlsConfig.Clone(), t.TLSClientConfig)
		}
	}
	config := alioss.LoadDefaultConfig().WithEndpoint(endpoint.String()).WithRegion(s.Region).WithCredentialsProvider(keys).
		WithUsePathStyle(endpoint.Hostname() == "localhost").WithRetryMaxAttempts(1).
		WithHttpClient(transport.NewHttpClient(new(transport.Config), tune(s.Client.MaxConnections)))
	queueClient := transport.NewHttpClient(&transport.Config{ReadWriteTimeout: new(callTimeout)}, tune(4*parallelCalls))
	return &input{
		settings: s, env: env, client: alioss.NewClient(config), codec: decoder, exclude: exclude,
		queue: &queue{client: queueClient, endpoint: queueEndpoint.String(), name: s.Queue.Name, keys: keys},
	}, problems
}

func (in *input) Traits() *sdk.InputTraits { return &sdk.InputTraits{Follows: true} }

// Check probes the servers only until they have answered, since requests cost money. After that, reading tells.
func (in *input) Check(ctx context.Context) error {
	if err := in.probe(ctx); err != nil {
		return err
	}
	return in.troubles.any()
}

func (in *input) probe(ctx context.Context) error {
	if in.probed.Load() {
		return nil
	}
	if err := in.queue.peek(ctx); err != nil {
		return err
	}
	// Asking for an object that is not there needs no permission that reading does not.
	key := in.settings.Prefix + ".director-check"
	result, err := in.client.GetObject(ctx, &alioss.GetObjectRequest{Bucket: &in.settings.Bucket, Key: &key})
	if err == nil {
		result.Body.Close()
	} else if codeOf(err) != noSuchKey {
		return explain("read bucket "+in.settings.Bucket, "oss:GetObject", err)
	}
	in.probed.Store(true)
	return nil
}

// wants reports whether an object is one to read.
func (in *input) wants(key string) bool {
	s := &in.settings
	isBackup := s.BackupBucket == s.Bucket && strings.HasPrefix(key, s.BackupPrefix)
	isExcluded := s.ExcludePattern != "" && in.exclude.MatchString(key)
	return strings.HasPrefix(key, s.Prefix) && !strings.HasSuffix(key, "/") && !isBackup && !isExcluded
}

// address names an object in messages, positions and keys.
func (in *input) address(key string) string { return "oss://" + in.settings.Bucket + "/" + key }
