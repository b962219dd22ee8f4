package main

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"golang.org/x/sync/errgroup"

	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

const (
	collectionName = "products"
	stopTimeout    = 30 * time.Second
)

// A stage is the servers and the director of one demo. Each is nil until it is up.
type stage struct {
	database string
	mongo    *testbed.Mongo
	search   *testbed.Search
	director *testbed.Process

	binary      string
	removeBuild func()
}

// newStage picks a new database name, so that on someone's own servers the demo
// cannot meet, or later remove, anything that it did not make.
func newStage() *stage {
	return &stage{database: "director_demo_" + strings.ToLower(rand.Text()[:8])}
}

func (s *stage) open(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		s.mongo, err = testbed.SharedMongo(ctx)
		return err
	})
	group.Go(func() (err error) {
		s.search, err = testbed.SharedSearch(ctx)
		return err
	})
	group.Go(func() (err error) {
		s.binary, s.removeBuild, err = testbed.BuildDirector(ctx)
		return err
	})
	return group.Wait()
}

func (s *stage) collection() *mongo.Collection {
	return s.mongo.Client.Database(s.database).Collection(collectionName)
}

func (s *stage) namespace() string { return s.database + "." + collectionName }

// indexPath relies on director naming an index for its namespace.
func (s *stage) indexPath() string { return "/" + s.namespace() }

// startDirector keeps the config and the state beside the binary, to go with it.
func (s *stage) startDirector(config string) (err error) {
	cmd := exec.Command(s.binary, "run", "--listen", "off")
	cmd.Dir = filepath.Dir(s.binary)
	cmd.Env = append(os.Environ(), "MONGO_URI="+s.mongo.URI, "NAMESPACE="+s.namespace(), "SEARCH_URL="+s.search.URL)
	if err := os.WriteFile(filepath.Join(cmd.Dir, "director.yaml"), []byte(config), 0o644); err != nil {
		return err
	}
	s.director, err = testbed.Start(cmd)
	return err
}

func (s *stage) stopDirector(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	return s.director.Stop(ctx)
}

// close has its own deadline, because it also runs after Ctrl-C.
func (s *stage) close() error {
	if s.director != nil {
		// Let it drain, or a late write would make the index again. How it ends
		// is the performance's to report.
		_ = s.stopDirector(context.Background())
	}
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	var errs []error
	if s.mongo != nil {
		errs = append(errs, s.collection().Database().Drop(ctx), s.mongo.Close())
	}
	if s.search != nil {
		errs = append(errs, s.search.Do(ctx, http.MethodDelete, s.indexPath()+"?ignore_unavailable=true", "", nil), s.search.Close())
	}
	if s.removeBuild != nil {
		s.removeBuild()
	}
	return errors.Join(errs...)
}
