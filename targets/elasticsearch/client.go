package elasticsearch

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"
	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/tidwall/gjson"
)

// A client sends each request once. director does the retrying.
type client struct {
	transport *elastictransport.Client
	timeout   time.Duration
}

func newClient(s *Settings, addresses []*url.URL, tlsConfig *tls.Config) (*client, error) {
	header := http.Header{}
	for name, value := range s.Headers {
		header.Set(name, string(value))
	}
	options := []elastictransport.Option{
		elastictransport.WithURLs(addresses...),
		elastictransport.WithTransport(withHeader{withSignature(newTransport(tlsConfig, s.Compress), s.AWS), header}),
		elastictransport.WithBasicAuth(s.Username, string(s.Password)),
		elastictransport.WithAPIKey(s.encodedAPIKey()),
		elastictransport.WithUserAgent("director"),
		elastictransport.WithDisableRetry(),
	}
	if s.Compress {
		options = append(options, elastictransport.WithCompression(gzip.BestSpeed))
	}
	inner, err := elastictransport.NewClient(options...)
	return &client{transport: inner, timeout: s.Timeout.Duration}, err
}

// withHeader lets the user's headers replace the client's own, and Host, which Go keeps apart from the rest.
type withHeader struct {
	next   http.RoundTripper
	header http.Header
}

func (w withHeader) RoundTrip(request *http.Request) (*http.Response, error) {
	if len(w.header) > 0 {
		request = request.Clone(request.Context())
		for name, values := range w.header {
			if request.Header[name] = values; name == "Host" {
				request.Host = values[0]
			}
		}
	}
	return w.next.RoundTrip(request)
}

// send leaves the body of a successful reply in reply. Any other status gives a *refusal.
func (c *client) send(ctx context.Context, request esapi.Request, reply *bytes.Buffer) error {
	limited, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	reply.Reset()
	response, err := request.Do(limited, c.transport)
	if err == nil {
		defer response.Body.Close()
		if response.IsError() {
			const enoughToExplain = 64 << 10
			_, _ = reply.ReadFrom(io.LimitReader(response.Body, enoughToExplain)) // the status says enough without it
			return refusalOf(response.StatusCode, gjson.GetBytes(reply.Bytes(), "error"))
		}
		_, err = reply.ReadFrom(response.Body)
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, plain := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case err == nil || ctx.Err() != nil || errors.Is(err, errNoCredentials):
		return err
	case untrusted:
		return fmt.Errorf("the server's certificate is not trusted (%w); set tls.ca_name to its CA, or tls.server_name to a name that it holds", err)
	case plain:
		return fmt.Errorf("the server does not speak TLS (%w); start its address with http://", err)
	case limited.Err() != nil:
		return fmt.Errorf("the server did not answer within %s; check its load, or raise timeout", c.timeout)
	}
	return fmt.Errorf("the server cannot be reached (%w); check that it runs, and the scheme, host and port in urls", err)
}

// errStranger guards against a login page or another service, whose 200 must not pass for a confirmation.
var errStranger = errors.New("the reply is not one of Elasticsearch or OpenSearch; check urls, and any proxy in between")

// ask returns the JSON object that the server answers with.
func (c *client) ask(ctx context.Context, request esapi.Request) (gjson.Result, error) {
	var reply bytes.Buffer
	if err := c.send(ctx, request, &reply); err != nil {
		return gjson.Result{}, err
	}
	text := reply.String()
	if !strings.HasPrefix(strings.TrimSpace(text), "{") || !gjson.Valid(text) {
		return gjson.Result{}, errStranger
	}
	return gjson.Parse(text), nil
}

// inPath escapes a name, which esapi would put into the URL as it is. Some servers read a plus there as a space.
func inPath(name string) string { return strings.ReplaceAll(url.PathEscape(name), "+", "%2B") }
