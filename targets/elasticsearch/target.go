// Package elasticsearch is the target for Elasticsearch 7 to 9 and OpenSearch.
package elasticsearch

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/zeebo/xxh3"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Plugin returns the elasticsearch target.
func Plugin() sdk.Plugin {
	return sdk.NewTarget("elasticsearch", "Keeps indexes in Elasticsearch or OpenSearch true to their sources.", configure)
}

const (
	maxIDBytes    = 512
	maxIndexBytes = 255
)

type target struct {
	Settings
	env     *sdk.Env
	client  *client
	catalog *catalog
	servers []string

	batches    sync.Pool // of *batch
	treatments sync.Map  // of treatment, by index
	// requestLimit is a size that the server is thought to take. It is 0 until one was refused as too large.
	requestLimit atomic.Int64
	installed    atomic.Bool // the ingest pipeline
	// vectorsRefused is when the server last showed that it need not be asked for vectors.
	vectorsRefused atomic.Pointer[time.Time]
}

func configure(s Settings, env *sdk.Env) (sdk.Target, settings.Problems) {
	tlsConfig, problems := s.TLS.Config()
	addresses := s.addresses(&problems)
	s.checkCredentials(&problems)
	s.checkAWS(&problems)
	s.checkIngest(&problems)
	s.checkMode(&problems)
	s.checkRejectionIndex(&problems)
	t := &target{Settings: s, env: env}
	for _, u := range addresses {
		port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
		t.servers = append(t.servers, u.Scheme+"://"+net.JoinHostPort(u.Hostname(), port))
	}
	var err error
	if t.client, err = newClient(&s, addresses, tlsConfig); err != nil {
		problems.Add("", "%v", err)
	}
	t.catalog = &catalog{client: t.client, template: s.Template, dataStreams: s.DataStream}
	return t, problems
}

// defaultMaxBytes is as fast as larger requests, and takes less memory on both sides.
const defaultMaxBytes = 1 << 20

func (t *target) Traits() *sdk.TargetTraits {
	index := &sdk.Name{
		Template:  &sdk.Template{Field: "index", Text: t.indexTemplate()},
		Lowercase: true, Forbidden: forbiddenInIndex, ForbiddenFirst: "_-+", MaxBytes: maxIndexBytes,
	}
	// The server's own indexes start with a dot, and no document's field may steer a write into them.
	if !strings.HasPrefix(t.Index, ".") {
		index.ForbiddenFirst += "."
	}
	traits := &sdk.TargetTraits{
		Keeps:       t.keeps(),
		IgnoresMeta: true,
		Container:   []*sdk.Name{index},
		Id:          &sdk.Template{Field: "id", Text: cmp.Or(t.ID, "{$key}")},
		IdMaxBytes:  maxIDBytes, IdIsDefault: t.ID == "" && t.Mode != modeHistory,
		IgnoreDeletes: t.Deletes == ignore, IgnoreDrops: t.Drops == ignore,
		Versioned: !t.isLog(), Servers: t.servers,
		BatchSize: 5000, MaxBytes: defaultMaxBytes, Concurrency: 4,
		// A write may look up an alias and read documents before it sends them.
		WriteLimitSeconds: 3 * uint32(t.Timeout.Seconds()+1),
	}
	if t.Template != nil {
		traits.Shape = xxh3.HashSeed(t.Template.Settings, xxh3.Hash(t.Template.Mappings))
	}
	if t.Routing != "" {
		traits.Routing = &sdk.Template{Field: "routing", Text: t.Routing}
	}
	if t.DataStream && t.Mode != modeHistory {
		traits.IgnoreDeletes, traits.IgnoreDrops = true, true
	}
	return traits
}

func (t *target) keeps() pb.TargetTraits_Keeps {
	switch {
	case t.isLog():
		return pb.TargetTraits_KEEPS_LOG
	case t.Patches, t.Mode == modeMerge && t.ID != "": // a chosen id lets several namespaces merge into one document
		return pb.TargetTraits_KEEPS_LATEST_SEES_ALL
	}
	return pb.TargetTraits_KEEPS_LATEST
}

// Check accepts a 403, because a user who may write need not be allowed to see the cluster. AWS refuses a
// signature with a 403 too, but not in the server's form.
func (t *target) Check(ctx context.Context) error {
	_, err := t.client.ask(ctx, esapi.InfoRequest{})
	if refused, ok := errors.AsType[*refusal](err); ok && refused.status == http.StatusForbidden && (t.AWS == nil || refused.kind != "") {
		return nil
	}
	return err
}
