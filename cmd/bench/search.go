package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// A searchCopy is a first copy into a real search server.
type searchCopy struct {
	data   dataset
	server *testbed.Search
}

func (s searchCopy) prepare(ctx context.Context, l *lab) ([]contender, error) {
	err := s.start(ctx, l)
	return []contender{director(l, "director").enter(s.run), monstache(l).enter(s.run)}, err
}

func (s *searchCopy) start(ctx context.Context, l *lab) (err error) {
	s.data = s.data.scaled(l)
	if _, err := s.data.load(ctx, l, false); err != nil {
		return err
	}
	if os.Getenv(testbed.SearchURLEnv) != "" {
		s.server, err = testbed.SharedSearch(ctx)
	} else {
		progress("starting OpenSearch")
		s.server, err = testbed.StartSearch(ctx, testbed.SearchOptions{FullSpeed: true})
	}
	if err == nil {
		l.onClose(func() { s.server.Close() })
	}
	return err
}

// index is the path of the index that both tools write by default.
func (s searchCopy) index() string { return "/" + s.data.namespace() }

func (s searchCopy) run(ctx context.Context, l *lab, t tool) (result, error) {
	remove := func() error {
		return s.server.Do(context.WithoutCancel(ctx), http.MethodDelete, s.index()+"?ignore_unavailable=true", "", nil)
	}
	if err := remove(); err != nil {
		return result{}, err
	}
	l.onClose(func() { _ = remove() }) // the next run removes it again, and reports a failure
	if err := s.server.Do(ctx, http.MethodPut, s.index(), `{"settings":{"number_of_replicas":0}}`, nil); err != nil {
		return result{}, err
	}
	cmd, err := t.command(ctx, l, job{MongoURI: l.mongo.URI, Namespace: s.data.namespace(), SearchURL: s.server.URL})
	if err != nil {
		return result{}, err
	}
	r, err := l.observe(ctx, cmd, func(ctx context.Context, process *testbed.Process) (end time.Time, err error) {
		err = process.Until(ctx, func(ctx context.Context) error {
			if err := s.checkWrites(ctx); err != nil {
				return err
			}
			end = time.Now()
			return s.checkDocuments(ctx)
		})
		return end, err
	})
	r.documents = s.data.count
	return r, err
}

// checkWrites is cheap enough to poll, but counts a document that was sent twice as two.
func (s searchCopy) checkWrites(ctx context.Context) error {
	var stats struct {
		All struct {
			Primaries struct {
				Indexing struct {
					Total int `json:"index_total"`
				}
			}
		} `json:"_all"`
	}
	if err := s.server.Do(ctx, http.MethodGet, s.index()+"/_stats/indexing", "", &stats); err != nil {
		return err
	}
	if writes := stats.All.Primaries.Indexing.Total; writes < s.data.count {
		return fmt.Errorf("%d of %d documents are written", writes, s.data.count)
	}
	return nil
}

// checkDocuments is exact, but needs a refresh, which would slow the indexing.
func (s searchCopy) checkDocuments(ctx context.Context) error {
	if err := s.server.Do(ctx, http.MethodPost, s.index()+"/_refresh", "", nil); err != nil {
		return err
	}
	var found struct{ Count int }
	if err := s.server.Do(ctx, http.MethodGet, s.index()+"/_count", "", &found); err != nil {
		return err
	}
	if found.Count != s.data.count {
		return fmt.Errorf("the index holds %d of %d documents", found.Count, s.data.count)
	}
	return nil
}
