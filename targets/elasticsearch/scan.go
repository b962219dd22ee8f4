package elasticsearch

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
)

const (
	scanPageSize = 2000
	// scanPatience is how long the server keeps a scan between two pages.
	scanPatience = 10 * time.Minute
)

// Scan scrolls, which is the one way of paging that every version of both servers has.
func (t *target) Scan(ctx context.Context, container string, yield func([]record.Record) error) error {
	index := []string{inPath(container)}
	_, err := t.askAllShards(ctx, esapi.IndicesRefreshRequest{Index: index})
	if isRefusal(err, indexNotFound) {
		return nil
	} else if err != nil {
		return fmt.Errorf("refresh %s: %w", container, err)
	}
	source := "false"
	if t.Mode == modeMerge {
		source = `["` + ledgerField + `"]`
	}
	query := fmt.Sprintf(`{"size":%d,"sort":["_doc"],"version":true,"_source":%s}`, scanPageSize, source)
	var request esapi.Request = esapi.SearchRequest{
		Index: index, Body: strings.NewReader(query), Scroll: scanPatience, AllowPartialSearchResults: new(false),
	}
	var scrollID string
	defer func() {
		if scrollID != "" {
			_, _ = t.client.ask(context.WithoutCancel(ctx), esapi.ClearScrollRequest{Body: scrollBody(scrollID)}) // else it expires
		}
	}()
	for {
		reply, err := t.askAllShards(ctx, request)
		if err != nil {
			return fmt.Errorf("scan %s: %w", container, err)
		}
		scrollID = reply.Get("_scroll_id").Str
		var page []record.Record
		for _, hit := range reply.Get("hits.hits").ForEach {
			page = append(page, t.recordOf(container, hit))
		}
		if page == nil {
			return nil
		}
		if err := yield(page); err != nil {
			return err
		}
		request = esapi.ScrollRequest{Body: scrollBody(scrollID), Scroll: scanPatience}
	}
}

// askAllShards refuses a partial answer, which the server gives with status 200.
func (t *target) askAllShards(ctx context.Context, request esapi.Request) (gjson.Result, error) {
	reply, err := t.client.ask(ctx, request)
	switch shards := reply.Get("_shards"); {
	case err != nil:
	case !shards.Exists():
		err = errStranger
	case shards.Get("failed").Int() > 0 || reply.Get("timed_out").Bool():
		err = fmt.Errorf("not every shard answered (%s); check the health of the index", shards.Get("failures.0.reason.reason").Str)
	}
	return reply, err
}

func (t *target) recordOf(container string, hit gjson.Result) record.Record {
	r := record.Record{
		Op: record.Copy, Version: hit.Get("_version").Int(),
		Address: record.Address{Container: container, ID: []byte(hit.Get("_id").Str), Routing: []byte(hit.Get("_routing").Str)},
	}
	if t.Mode == modeMerge {
		if owners := ledgerOf(hit.Get("_source")); len(owners) > 0 {
			r.Version = owners.latestVersion()
		}
	}
	return r
}

func scrollBody(id string) io.Reader {
	return strings.NewReader(`{"scroll_id":` + string(rawbson.AppendQuoted(nil, []byte(id))) + "}")
}
