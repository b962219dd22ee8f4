package elasticsearch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/datastream-director/datastream/plugins/sdk"
)

const (
	// trustedLong bounds how late it is noticed that an index has made way for an alias.
	trustedLong = 10 * time.Second
	// trustedBriefly serves where a write to an index that was just removed would bring it back in the wrong shape.
	trustedBriefly = time.Second
	mostRemembered = 10_000
)

// A container is what a name stands for on the server.
type container struct {
	missing bool
	members []member // of an alias, sorted by index
	seen    time.Time
}

type member struct {
	index   string
	routing string // that the alias imposes
}

// A catalog knows what the server's names stand for, and creates what the settings describe.
type catalog struct {
	client      *client
	template    *IndexTemplate
	dataStreams bool

	mu    sync.Mutex
	known map[string]container
}

// prepare returns a container that is ready for writes, deletes or both.
func (c *catalog) prepare(ctx context.Context, name string, writes, deletes bool) (container, error) {
	shaped := c.template != nil || c.dataStreams || successorSuffix.MatchString(name)
	c.mu.Lock()
	found := c.known[name]
	c.mu.Unlock()
	trusted := trustedLong
	if deletes || writes && shaped {
		trusted = trustedBriefly
		// Any write may have made the index since, and a delete that is skipped is lost.
		if found.missing {
			trusted = 0
		}
	}
	var err error
	if time.Since(found.seen) >= trusted {
		found, err = c.lookUp(ctx, name)
	}
	settled := true
	if err == nil && found.missing && deletes {
		settled = c.awaitCreations(ctx)
		found, err = c.lookUp(ctx, name)
	}
	if err == nil && found.missing && shaped && (writes || !settled) {
		err = c.create(ctx, name)
	}
	found.missing = found.missing && settled // an empty index is the lesser evil
	return found, err
}

// awaitCreations reports whether the server has finished making indexes. A write whose sender has died may be waiting
// for one, and a delete that was skipped could not undo it. Without the privilege for this, that rare case is left open.
func (c *catalog) awaitCreations(ctx context.Context) bool {
	_, err := c.client.ask(ctx, esapi.ClusterHealthRequest{WaitForEvents: "languid", Timeout: 5 * time.Second})
	refused, _ := errors.AsType[*refusal](err)
	return err == nil || refused != nil && slices.Contains(withheld(), refused.status)
}

// withheld returns the statuses with which a server, or a proxy before it, says that it offers the user no such request.
func withheld() []int {
	return []int{http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusGone}
}

func (c *catalog) lookUp(ctx context.Context, name string) (container, error) {
	found := container{seen: time.Now()}
	var request esapi.Request = esapi.IndicesGetAliasRequest{Index: []string{inPath(name)}}
	if c.dataStreams {
		request = esapi.IndicesGetDataStreamRequest{Name: []string{inPath(name)}}
	}
	reply, err := c.client.ask(ctx, request)
	refused, _ := errors.AsType[*refusal](err)
	switch {
	case isRefusal(err, indexNotFound), isRefusal(err, invalidIndexName):
		found.missing = true
	case c.dataStreams && c.template == nil && refused != nil && refused.status == http.StatusForbidden: // to append, it need not be seen
	case err != nil: // an alias that was taken for an index could come to hold two copies of a document
		return found, fmt.Errorf("look up %s (view_index_metadata): %w", name, err)
	case c.dataStreams && !reply.Get("data_streams.0").Exists():
		return found, sdk.Fatalf("%s is an index or alias, not a data stream; remove data_stream, or change index", name)
	}
	for index, about := range reply.ForEach {
		for alias, options := range about.Get("aliases").ForEach {
			if alias.Str == name {
				found.members = append(found.members, member{index.Str, options.Get("index_routing").Str})
			}
		}
	}
	slices.SortFunc(found.members, func(a, b member) int { return strings.Compare(a.index, b.index) })
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known == nil || len(c.known) >= mostRemembered {
		c.known = map[string]container{}
	}
	c.known[name] = found
	return found, nil
}

// create gives the template to this one name. A pattern could reach indexes that are not director's.
func (c *catalog) create(ctx context.Context, name string) (err error) {
	template := c.template
	if successorSuffix.MatchString(name) {
		if template, err = c.successorShape(ctx, name); err != nil {
			return err
		}
	}
	shape, err := json.Marshal(template)
	if err != nil {
		return err
	}
	if c.dataStreams {
		err = c.createDataStream(ctx, name, shape)
	} else {
		_, err = c.client.ask(ctx, esapi.IndicesCreateRequest{Index: inPath(name), Body: bytes.NewReader(shape)})
	}
	refused, _ := errors.AsType[*refusal](err)
	switch {
	case err == nil, isRefusal(err, "resource_already_exists_exception"):
		return nil
	case isRefusal(err, invalidIndexName): // each record gets this verdict for itself
		return nil
	case refused == nil:
	case template == nil && refused.status == http.StatusForbidden: // the first write may still be allowed to make it
		return nil
	case strings.Contains(refused.reason, "creates data streams only"):
		return sdk.Fatalf("an index template on the server makes %s a data stream; set data_stream: true, or change index", name)
	case refused.says("no matching index template found"), refused.says("matching index template ["):
		return sdk.Fatalf("no index template on the server makes %s a data stream; add one there, or set template (even as {})", name)
	case c.template != nil && refused.isPermanent():
		return sdk.Fatalf("the server refuses to create %s from template (%s); correct template", name, refused.reason)
	}
	return fmt.Errorf("create %s: %w", name, err)
}

func (c *catalog) createDataStream(ctx context.Context, name string, shape json.RawMessage) error {
	if c.template != nil {
		pattern, err := json.Marshal(name)
		if err != nil {
			return err
		}
		// The priority is above those of the templates that Elasticsearch and its agents bring.
		body := fmt.Sprintf(`{"index_patterns":[%s],"priority":500,"data_stream":{},"template":%s}`, pattern, shape)
		request := esapi.IndicesPutIndexTemplateRequest{Name: inPath("director-" + name), Body: strings.NewReader(body)}
		if _, err := c.client.ask(ctx, request); err != nil {
			return err
		}
	}
	_, err := c.client.ask(ctx, esapi.IndicesCreateDataStreamRequest{Name: inPath(name)})
	return err
}
