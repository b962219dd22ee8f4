// Package osstest serves the wire protocols of Alibaba Cloud OSS and SMQ on loopback, as their documentation and SDKs
// describe them. It verifies every signature, and can make the faults that a client must survive.
package osstest

import (
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"
)

// What the server knows.
const (
	Region       = "cn-hangzhou"
	Bucket       = "logs"
	BackupBucket = "archive"
	Queue        = "events"
	KeyID        = "test-id"
	Secret       = "test-key-secret"
)

// Options say how the server behaves.
type Options struct {
	// Latency delays every reply.
	Latency time.Duration
	// Visibility is the queue's timeout. Unset, it is 30 s.
	Visibility time.Duration
	// Token, if set, is demanded as the STS token.
	Token string
	// TLS serves HTTPS.
	TLS bool
}

// Server is a pair of buckets and a queue.
type Server struct {
	OSS, SMQ *httptest.Server
	options  Options

	mu      sync.Mutex
	objects map[address]*object
	uploads map[string]map[int][]byte
	hooks   Hooks
	queue   queue
	served  int64
}

// Hooks watch and spoil requests. They are called without the server's lock, and may be nil.
type Hooks struct {
	// Download chooses the fault for a read of an object from an offset.
	Download func(key string, offset int64) Fault
	// Delete is called before an object is deleted.
	Delete func(key string)
	// Acknowledge is called before a message about a key is deleted. If it returns false, the delete fails.
	Acknowledge func(key string) bool
}

// Fault spoils a download. The zero value is none.
type Fault struct {
	// Status and Code refuse it.
	Status int
	Code   string
	// CutAfter breaks the connection after this many bytes.
	CutAfter int64
	// WrongCRC sends a checksum that does not match.
	WrongCRC bool
}

// Start starts a server, which the caller closes.
func Start(o Options) *Server {
	if o.Visibility == 0 {
		o.Visibility = 30 * time.Second
	}
	s := &Server{options: o, objects: map[address]*object{}, uploads: map[string]map[int][]byte{}}
	s.queue.held = map[string]*message{}
	s.OSS, s.SMQ = s.listen(s.serveOSS), s.listen(s.serveSMQ)
	return s
}

// listen uses no ServeMux, which would clean the paths that hold keys.
func (s *Server) listen(serve func(http.ResponseWriter, *http.Request, []byte)) *httptest.Server {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		time.Sleep(s.options.Latency)
		serve(w, r, body)
	})
	if s.options.TLS {
		return httptest.NewTLSServer(handler)
	}
	return httptest.NewServer(handler)
}

// Close ends the server.
func (s *Server) Close() {
	for _, server := range []*httptest.Server{s.OSS, s.SMQ} {
		server.CloseClientConnections()
		server.Close()
	}
}

// Properties returns the entries of a YAML flow mapping that point the oss input at the server.
func (s *Server) Properties() string {
	return fmt.Sprintf("endpoint: %q, region: %s, bucket: %s, access_key_id: %s, access_key_secret: %s, mns_settings: {endpoint: %q, queue: %s}",
		s.OSS.URL, Region, Bucket, KeyID, Secret, s.SMQ.URL, Queue)
}

// SetHooks replaces the hooks.
func (s *Server) SetHooks(h Hooks) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hooks = h
}

func (s *Server) currentHooks() Hooks {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hooks
}

func answer[T any](w http.ResponseWriter, status int, root string, body T) {
	w.Header().Set("Content-Type", "application/xml")
	w.WriteHeader(status)
	_ = xml.NewEncoder(w).EncodeElement(body, xml.StartElement{Name: xml.Name{Local: root}}) // the client may have gone
}

func refuse(w http.ResponseWriter, status int, code string) {
	answer(w, status, "Error", struct{ Code, Message string }{code, "refused by the test server"})
}
