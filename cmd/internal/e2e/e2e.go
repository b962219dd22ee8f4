// Package e2e tests director as its users meet it: the built binary, beside real servers.
//
// A test package calls Main from TestMain. The binary and the shared servers are then made on first use. Tests
// that share a server keep to the names that Name gives them.
package e2e

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// Patience bounds every wait. It is long, since only a failing test meets it.
const Patience = 90 * time.Second

// Suite is what the tests of one package share.
type Suite struct {
	binary func() (string, error)
	mongo  func() (*testbed.Mongo, error)
	search func() (*testbed.Search, error)

	mu      sync.Mutex
	closers []func()
	names   int
}

// NewSuite returns a suite that has made nothing yet.
func NewSuite() *Suite {
	s, ctx := new(Suite), context.Background()
	s.binary = sync.OnceValues(func() (string, error) {
		path, remove, err := testbed.BuildDirector(ctx)
		s.atEnd(err, remove)
		return path, err
	})
	s.mongo = sync.OnceValues(func() (*testbed.Mongo, error) {
		server, err := testbed.SharedMongo(ctx)
		s.atEnd(err, func() { server.Close() })
		return server, err
	})
	s.search = sync.OnceValues(func() (*testbed.Search, error) {
		server, err := testbed.SharedSearch(ctx)
		s.atEnd(err, func() { server.Close() })
		return server, err
	})
	return s
}

func (s *Suite) atEnd(err error, closer func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.closers = append(s.closers, closer)
	}
}

// Main runs the tests, and then ends what they shared.
func (s *Suite) Main(m *testing.M) {
	m.Run()
	for _, closer := range s.closers {
		closer()
	}
}

// Binary returns the path of director.
func (s *Suite) Binary(t testing.TB) string { t.Helper(); return Must(s.binary())(t) }

// Mongo returns the shared replica set.
func (s *Suite) Mongo(t testing.TB) *testbed.Mongo { t.Helper(); return Must(s.mongo())(t) }

// PrivateMongo returns a replica set that the test may harm, and that ends with it.
func PrivateMongo(t testing.TB, options testbed.MongoOptions) *testbed.Mongo {
	t.Helper()
	server := Must(testbed.StartMongo(Context(t), options))(t)
	t.Cleanup(func() { server.Close() })
	return server
}

// Search returns the shared OpenSearch.
func (s *Suite) Search(t testing.TB) *testbed.Search { t.Helper(); return Must(s.search())(t) }

// Name returns a new name that suits a database and an index.
func (s *Suite) Name(t testing.TB) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.names++
	hint := regexp.MustCompile(`[^a-z]`).ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "")
	return fmt.Sprintf("%.20s_%d_%d", "t"+hint, os.Getpid(), s.names)
}

// Must ends the test if a call has failed: Must(os.ReadFile(name))(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Check(t, err)
		return value
	}
}

// Check ends the test if err is set.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Context ends with the test, or when patience does.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Until waits until check returns nil, and ends the test with its last complaint if it never does.
func Until(t testing.TB, check func() error) {
	t.Helper()
	Check(t, testbed.Until(Context(t), func(context.Context) error { return check() }))
}

// Contains fails the test unless text holds each of the parts.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// Golden compares a generated file with what it should hold, or rewrites it if UPDATE is set.
func Golden(t testing.TB, path, content string) {
	t.Helper()
	if os.Getenv("UPDATE") != "" {
		Check(t, os.WriteFile(path, []byte(content), 0o644))
	}
	if held, _ := os.ReadFile(path); string(held) != content {
		t.Errorf("%s is stale; run make generate", path)
	}
}
