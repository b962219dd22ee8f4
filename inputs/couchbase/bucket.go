package couchbase

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/couchbase/gocbcore/v10"
	"github.com/couchbase/gocbcore/v10/memd"
)

const (
	// patience bounds each request.
	patience       = 5 * time.Second
	requestsAtOnce = 64
)

// bucket is the connections of one read. gocbcore keeps streams and ordinary requests on separate agents.
type bucket struct {
	streams  *gocbcore.DCPAgent
	requests *gocbcore.Agent
	uuid     string
	vbuckets int
	// polls says that changes are held back until they are on disk everywhere.
	polls bool
}

func (in *input) connect(ctx context.Context) (*bucket, error) {
	b := new(bucket)
	if err := b.open(ctx, in); err != nil {
		b.close()
		return nil, explain("connect to bucket "+in.Bucket, err)
	}
	in.vbuckets.Store(int32(b.vbuckets))
	return b, nil
}

func (b *bucket) open(ctx context.Context, in *input) (err error) {
	features := gocbcore.IoConfig{UseCollections: true}
	sockets := gocbcore.KVConfig{ConnectionBufferSize: 64 << 10, ServerWaitBackoff: time.Second}
	b.requests, err = gocbcore.CreateAgent(&gocbcore.AgentConfig{
		UserAgent: "director", BucketName: in.Bucket, SeedConfig: in.seeds, SecurityConfig: in.security, IoConfig: features, KVConfig: sockets,
	})
	if err != nil {
		return err
	}
	// A connection evicts any other of the same name.
	b.streams, err = gocbcore.CreateDcpAgent(&gocbcore.DCPAgentConfig{
		UserAgent: "director", BucketName: in.Bucket, SeedConfig: in.seeds, SecurityConfig: in.security, IoConfig: features, KVConfig: sockets,
		// gocbcore would drop, without a word, a value that it cannot decompress.
		CompressionConfig:  gocbcore.CompressionConfig{Enabled: in.Compression, DisableDecompression: true},
		ConfigPollerConfig: gocbcore.ConfigPollerConfig{HTTPRetryDelay: time.Second},
		DCPConfig:          gocbcore.DCPConfig{BufferSize: int(in.FlowControlBuffer)},
	}, "director:"+rand.Text(), memd.DcpOpenFlagProducer)
	if err == nil { // both are connecting by now
		err = awaitReady(ctx, b.requests.WaitUntilReady)
	}
	if err == nil {
		err = awaitReady(ctx, b.streams.WaitUntilReady)
	}
	if err != nil {
		return err
	}
	layout, err := b.streams.ConfigSnapshot()
	if err != nil {
		return err
	}
	b.uuid = layout.BucketUUID()
	if b.vbuckets, err = layout.NumVbuckets(); err != nil || !b.streams.HasCollectionsSupport() {
		return errNoCollections
	}
	if in.PersistencePollingInterval.Duration > 0 {
		b.polls, err = b.persists(ctx, in.Bucket)
	}
	return err
}

// awaitReady first asks to hear of any failure, since waiting would hide its cause. Unless that is a refusal, it may
// be only one of the hosts that is down, so the others then get their time.
func awaitReady(ctx context.Context, wait func(time.Time, gocbcore.WaitUntilReadyOptions, gocbcore.WaitUntilReadyCallback) (gocbcore.PendingOp, error)) error {
	try := func(retries gocbcore.RetryStrategy) error {
		options := gocbcore.WaitUntilReadyOptions{ServiceTypes: []gocbcore.ServiceType{gocbcore.MemdService}, RetryStrategy: retries}
		// One long wait would look less and less often, and so end up to half a second late.
		const glance = 5 * time.Millisecond
		for began := time.Now(); ; {
			_, err := await(ctx, func(done func(*gocbcore.WaitUntilReadyResult, error)) (gocbcore.PendingOp, error) {
				return wait(time.Now().Add(max(glance, time.Since(began)/8)), options, done)
			})
			if !errors.Is(err, gocbcore.ErrTimeout) || time.Since(began) > patience {
				return err
			}
		}
	}
	err := try(nil)
	if err == nil || isRefusal(err) || try(gocbcore.NewBestEffortRetryStrategy(nil)) != nil {
		return err
	}
	return nil
}

func (b *bucket) close() {
	if b.streams != nil {
		b.streams.Close()
	}
	if b.requests != nil {
		b.requests.Close()
	}
}

// persists reports whether the bucket writes to disk.
func (b *bucket) persists(ctx context.Context, name string) (bool, error) {
	response, err := await(ctx, func(done func(*gocbcore.HTTPResponse, error)) (gocbcore.PendingOp, error) {
		return b.requests.DoHTTPRequest(&gocbcore.HTTPRequest{
			Service: gocbcore.MgmtService, Method: http.MethodGet, Path: "/pools/default/buckets/" + url.PathEscape(name),
			IsIdempotent: true, Deadline: time.Now().Add(patience),
		}, done)
	})
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return false, fmt.Errorf("the management service answered %d", response.StatusCode)
	}
	var about struct{ BucketType string }
	err = json.NewDecoder(response.Body).Decode(&about)
	return about.BucketType != "ephemeral", err
}

// await turns one of gocbcore's calls into a blocking one. Some of them would otherwise be retried without end.
func await[T any](ctx context.Context, call func(done func(T, error)) (gocbcore.PendingOp, error)) (result T, err error) {
	type outcome struct {
		result T
		err    error
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	finished := make(chan outcome, 1)
	pending, err := call(func(result T, err error) {
		select {
		case finished <- outcome{result, err}:
		default:
		}
	})
	if err != nil {
		return result, err
	}
	select {
	case o := <-finished:
		return o.result, o.err
	case <-ctx.Done():
		pending.Cancel()
		return result, ctx.Err()
	}
}

var errNoCollections = errors.New("it has no collections")

func isRefusal(err error) bool {
	return errors.Is(err, gocbcore.ErrAuthenticationFailure) || errors.Is(err, gocbcore.ErrBucketNotFound)
}

// explain adds the remedy to what went wrong in an action.
func explain(action string, err error) error {
	remedy := "check that the cluster is healthy, and hosts, management_port and tls"
	if refusal, ok := errors.AsType[*gocbcore.KeyValueError](err); ok {
		err = refusal.InnerError // the rest is a page of JSON
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		remedy = "set tls.ca_name to the cluster's CA"
	case errors.Is(err, errNoCollections):
		remedy = "name a Couchbase or ephemeral bucket on server 7.0 or later"
	case isRefusal(err):
		remedy = "check username, password and bucket, and give the user the roles Data DCP Reader and Data Reader on it"
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, gocbcore.ErrTimeout):
		err = fmt.Errorf("no answer within %s", patience)
	}
	return fmt.Errorf("cannot %s (%w); %s", action, err, remedy)
}
