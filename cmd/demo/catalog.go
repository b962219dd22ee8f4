package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
)

type product struct {
	ID    string  `bson:"_id"   json:"-"`
	Name  string  `bson:"name"  json:"name"`
	Price float64 `bson:"price" json:"price"`
}

// newCatalog returns two kettles, and enough else to have to search for them.
func newCatalog() []product {
	catalog := []product{
		{ID: "copper-kettle", Name: "Copper kettle", Price: 89.5},
		{ID: "steel-kettle", Name: "Steel kettle", Price: 24.9},
	}
	materials := []string{"Oak", "Walnut", "Bamboo", "Ceramic", "Marble"}
	things := []string{"bowl", "tray", "lamp", "vase", "stool", "clock", "shelf"}
	for n := len(catalog); n < 2000; n++ {
		catalog = append(catalog, product{
			ID:    fmt.Sprintf("sku-%04d", n),
			Name:  materials[n%len(materials)] + " " + things[n%len(things)],
			Price: float64(n%90) + 9.5,
		})
	}
	return catalog
}

// stored returns what MongoDB holds.
func (s *stage) stored(ctx context.Context) ([]product, error) {
	cursor, err := s.collection().Find(ctx, bson.D{})
	if err != nil {
		return nil, err
	}
	var products []product
	err = cursor.All(ctx, &products)
	return products, err
}

// find returns what the index holds that matches a query string, by id.
func (s *stage) find(ctx context.Context, query string) ([]product, error) {
	if err := s.search.Do(ctx, http.MethodPost, s.indexPath()+"/_refresh", "", nil); err != nil {
		return nil, err
	}
	var reply struct {
		Hits struct {
			Hits []struct {
				ID     string  `json:"_id"`
				Source product `json:"_source"`
			}
		}
	}
	request := fmt.Sprintf(`{"size":10000,"query":{"query_string":{"query":%q}}}`, query)
	if err := s.search.Do(ctx, http.MethodPost, s.indexPath()+"/_search", request, &reply); err != nil {
		return nil, err
	}
	var products []product
	for _, hit := range reply.Hits.Hits {
		hit.Source.ID = hit.ID
		products = append(products, hit.Source)
	}
	slices.SortFunc(products, func(a, b product) int { return strings.Compare(a.ID, b.ID) })
	return products, nil
}

// compare names the first difference between the index and the collection.
func compare(indexed, stored []product) error {
	unmatched := map[string]product{}
	for _, p := range indexed {
		unmatched[p.ID] = p
	}
	for _, want := range stored {
		switch got, found := unmatched[want.ID]; {
		case !found:
			return fmt.Errorf("the index lacks %+v", want)
		case got != want:
			return fmt.Errorf("the index has %+v in place of %+v", got, want)
		}
		delete(unmatched, want.ID)
	}
	for _, p := range unmatched {
		return fmt.Errorf("the index still has %+v", p)
	}
	return nil
}
