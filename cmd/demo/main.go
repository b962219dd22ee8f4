// Demo mirrors a real MongoDB into a real OpenSearch, changes the source while
// director runs, and shows each change in a search. It fails if the index ever
// stays different from the collection, and it leaves nothing behind.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
)

const config = `inputs:
  - name: shop
    type: mongodb
    properties:
      uri: ${MONGO_URI}
      namespaces: ["${NAMESPACE}"]
targets:
  - name: search
    type: elasticsearch
    properties:
      urls: ["${SEARCH_URL}"]
routes:
  - name: mirror
    inputs: [shop]
    targets: [search]
`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "\nThe demo FAILED:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	fmt.Println("Getting MongoDB and OpenSearch ready, and building director...")
	s := newStage()
	err := s.open(ctx)
	if err == nil {
		err = perform(ctx, s)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err := errors.Join(err, s.close()); err != nil {
		return err
	}
	fmt.Println("\nThe index matched the collection after every step. All is cleaned up.")
	return nil
}

func perform(ctx context.Context, s *stage) error {
	products := s.collection()
	catalog := newCatalog()
	if _, err := products.InsertMany(ctx, catalog); err != nil {
		return err
	}
	fmt.Printf("\nMongoDB holds %d products. This is all that director is told:\n\n", len(catalog))
	for line := range strings.Lines(config) {
		fmt.Print("    ", line)
	}

	steps := []struct {
		title string
		do    func() error
	}{
		{"director run", func() error { return s.startDirector(config) }},
		{"Insert a glass kettle", func() error {
			_, err := products.InsertOne(ctx, product{ID: "glass-kettle", Name: "Glass kettle", Price: 34.5})
			return err
		}},
		{"Put the copper kettle on sale", func() error {
			_, err := products.UpdateByID(ctx, "copper-kettle", bson.M{"$set": bson.M{"price": 59.99}})
			return err
		}},
		{"Delete the steel kettle", func() error {
			_, err := products.DeleteOne(ctx, bson.M{"_id": "steel-kettle"})
			return err
		}},
	}
	for _, step := range steps {
		fmt.Printf("\n▸ %s\n", step.title)
		if err := step.do(); err != nil {
			return err
		}
		if err := show(ctx, s); err != nil {
			return err
		}
	}
	return s.stopDirector(ctx)
}

// show waits for the index to equal the collection, and then searches it.
func show(ctx context.Context, s *stage) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	want, err := s.stored(ctx)
	if err != nil {
		return err
	}
	err = s.director.Until(ctx, func(ctx context.Context) error {
		got, err := s.find(ctx, "*")
		if err != nil {
			return err
		}
		return compare(got, want)
	})
	if err != nil {
		return err
	}
	kettles, err := s.find(ctx, "name:kettle")
	if err != nil {
		return err
	}
	fmt.Printf("  All %d products match. A search for \"kettle\" finds:\n", len(want))
	for _, kettle := range kettles {
		fmt.Printf("    %-16s%7.2f\n", kettle.Name, kettle.Price)
	}
	return nil
}
