package elasticsearch

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/tidwall/gjson"
)

// Elasticsearch from 9.2 and OpenSearch from 3.0 keep vectors out of _source, and make them anew, rounded, for a
// reply. Elasticsearch does so only on request, and takes any new array of 128 or more floats for a vector.

const (
	vectorsParameter = "_source_exclude_vectors"
	// inferenceField comes with the vectors. Written back, it would keep the embeddings of a text that has changed.
	inferenceField = "_inference_fields"
)

// getWithVectors is a multi-get for documents that will be written back. A server that does not know the parameter
// sends vectors unasked, and is tried again now and then, since it may be upgraded.
func (t *target) getWithVectors(ctx context.Context, body []byte) (gjson.Result, error) {
	if refused := t.vectorsRefused.Load(); refused == nil || time.Since(*refused) > trustedLong {
		reply, err := t.client.ask(ctx, withQuery{esapi.MgetRequest{Body: bytes.NewReader(body)}, vectorsParameter + "=false"})
		if r, ok := errors.AsType[*refusal](err); !ok || r.status != http.StatusBadRequest || !strings.Contains(r.reason, vectorsParameter) {
			return reply, err
		}
		t.vectorsRefused.Store(new(time.Now()))
	}
	return t.client.ask(ctx, esapi.MgetRequest{Body: bytes.NewReader(body)})
}

// withQuery gives a request parameters that are newer than esapi.
type withQuery struct {
	request esapi.Request
	query   string
}

func (w withQuery) Do(ctx context.Context, transport esapi.Transport) (*esapi.Response, error) {
	return w.request.Do(ctx, performer(func(request *http.Request) (*http.Response, error) {
		request.URL.RawQuery = w.query
		return transport.Perform(request)
	}))
}

type performer func(*http.Request) (*http.Response, error)

func (p performer) Perform(request *http.Request) (*http.Response, error) { return p(request) }

// appendVectorPaths appends the paths of a mapping's vector fields.
func appendVectorPaths(paths []string, prefix string, mapping gjson.Result) []string {
	for name, field := range mapping.Get("properties").ForEach {
		switch field.Get("type").Str {
		case "dense_vector", "sparse_vector", "rank_vectors", "knn_vector":
			paths = append(paths, prefix+name.Str)
		default:
			paths = appendVectorPaths(paths, prefix+name.Str+".", field)
		}
	}
	return paths
}

// appendWithout appends a value without some paths, which may lead through arrays and dotted names.
func appendWithout(dst []byte, prefix string, value gjson.Result, paths []string) []byte {
	switch {
	case value.Type != gjson.JSON || !slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(path, prefix) }):
		return append(dst, value.Raw...)
	case value.IsArray():
		dst = append(dst, '[')
		for _, item := range value.ForEach {
			dst = append(appendWithout(dst, prefix, item, paths), ',')
		}
		return append(bytes.TrimSuffix(dst, []byte(",")), ']')
	}
	dst = append(dst, '{')
	for name, inner := range value.ForEach {
		if path := prefix + name.Str; !slices.Contains(paths, path) {
			dst = appendWithout(appendName(dst, name.Str), path+".", inner, paths)
		}
	}
	return append(dst, '}')
}
