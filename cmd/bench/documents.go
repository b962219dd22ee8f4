package main

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// A shape is a kind of shop order, named for its mean size in BSON.
type shape string

const (
	small  shape = "small"  // 0.1 kB: the summary alone
	medium shape = "medium" // 0.85 kB: a customer, an address and a few items
	large  shape = "large"  // 12 kB: dozens of items, each with a description

	wide shape = "wide" // 30 kB: 2,000 short fields
	deep shape = "deep" // 2.2 kB: 90 levels
	huge shape = "huge" // 10 MB: tens of thousands of described items

	product shape = "product" // medium, with a brand's id
	brand   shape = "brand"   // what a product joins
)

type summary struct {
	ID       bson.ObjectID `bson:"_id"`
	Region   string        `bson:"region"`
	Status   string        `bson:"status"`
	Total    float64       `bson:"total"`
	Placed   time.Time     `bson:"placed"`
	Revision int32         `bson:"revision"`
}

type order struct {
	Summary  summary  `bson:",inline"`
	Number   int64    `bson:"number"`
	Gift     bool     `bson:"gift"`
	Customer customer `bson:"customer"`
	Address  address  `bson:"address"`
	Items    []item   `bson:"items"`
	Tags     []string `bson:"tags"`
	Note     string   `bson:"note"`
}

type customer struct {
	ID    bson.ObjectID `bson:"id"`
	First string        `bson:"first"`
	Last  string        `bson:"last"`
	Email string        `bson:"email"`
	Token string        `bson:"token"`
}

type address struct {
	Street string `bson:"street"`
	City   string `bson:"city"`
	Zip    string `bson:"zip"`
}

type item struct {
	SKU         string  `bson:"sku"`
	Name        string  `bson:"name"`
	Quantity    int32   `bson:"quantity"`
	Price       float64 `bson:"price"`
	Description string  `bson:"description,omitempty"`
}

// The vocabulary has some text that is not ASCII and some that JSON must escape.
var (
	regions    = [...]string{"eu", "us", "apac", "latam"}
	statuses   = [...]string{"placed", "paid", "shipped", "delivered"}
	firstNames = [...]string{"Ada", "Bjørn", "Chen", "Dolores", "Emeka", "Fatima", "Grace", "Hiroshi", "Inés", "Jonathan"}
	lastNames  = [...]string{"Okafor", "Lindqvist", "O'Brien", "Nakamura", "Garcia", "Kowalski", "Haddad", "Singh", "Smith"}
	cities     = [...]string{"Lisbon", "São Paulo", "Nairobi", "Toronto", "東京", "München", "Melbourne", "San Francisco"}
	words      = [...]string{
		"steel", "kettle", "with", "handle", "and", "the", "lid", "ceramic", "for", "kitchen", "linen", "blue",
		"walnut", "table", "lamp", "please", "leave", "at", "door", "before", "noon", "fragile", "glass", "set",
		"of", "four", "cotton", "towel", "wireless", "speaker", "compact", "travel", "backpack", "waterproof",
		"garden", "chair", "folding", "replacement", "filter", "large", "notebook", "recycled", "paper", "cable",
		"adjustable", "desk", "wool", "blanket", "grey", "café", `27"`, "in", "a", "box", "to", "match",
	}
)

// document returns the nth document, which is the same in every invocation.
func (s shape) document(n int) any {
	switch s {
	case product:
		return productDocument(n)
	case brand:
		return brandDocument(n)
	}
	d := dice{rand.New(rand.NewPCG(uint64(n), 0))}
	head := summary{
		ID:       documentID(n),
		Region:   d.pick(regions[:]),
		Status:   d.pick(statuses[:]),
		Total:    d.price(),
		Placed:   time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(d.Int64N(int64(365 * 24 * time.Hour)))),
		Revision: 1 + d.Int32N(5),
	}
	if isDraft(n) {
		head.Status = "draft"
	}
	switch s {
	case small:
		return head
	case wide, deep:
		return d.oddDocument(s, head.ID)
	}

	first, last := d.pick(firstNames[:]), d.pick(lastNames[:])
	o := order{
		Summary: head,
		Number:  7_000_000_000 + int64(n),
		Gift:    d.IntN(8) == 0,
		Customer: customer{
			ID: documentID(d.IntN(50_000)), First: first, Last: last,
			Email: fmt.Sprintf("%s.%s%d@Example.com", first, last, d.IntN(100)),
			Token: fmt.Sprintf("%016x%016x", d.Uint64(), d.Uint64()),
		},
		Address: address{Street: fmt.Sprintf("%d %s Street", 1+d.IntN(900), d.text(1)), City: d.pick(cities[:]), Zip: fmt.Sprintf("%05d", d.IntN(100_000))},
		Items:   make([]item, 1+d.IntN(5)),
		Tags:    []string{d.text(1), d.text(1)},
		Note:    d.text(10 + d.IntN(39)),
	}
	switch s {
	case large:
		o.Items = make([]item, 20+d.IntN(21))
	case huge:
		o.Items = make([]item, 27_000)
	}
	for i := range o.Items {
		o.Items[i] = item{SKU: fmt.Sprintf("SKU-%06d", d.IntN(200_000)), Name: d.text(3), Quantity: 1 + d.Int32N(9), Price: d.price()}
		if s != medium {
			o.Items[i].Description = d.text(23 + d.IntN(40))
		}
	}
	return o
}

func (d dice) oddDocument(s shape, id bson.ObjectID) bson.D {
	var fields bson.D
	if s == wide {
		for i := range 2000 {
			fields = append(fields, bson.E{Key: fmt.Sprint("field", i), Value: d.Int32N(1000)})
		}
	} else {
		for range 90 {
			fields = bson.D{{Key: "level", Value: d.Int32N(1000)}, {Key: "within", Value: fields}}
		}
	}
	return append(bson.D{{Key: "_id", Value: id}}, fields...)
}

// isDraft picks the documents that the reshaping steps drop.
func isDraft(n int) bool { return n%10 == 9 }

// documentID ends in the document's number, as a driver's ids end in a counter.
func documentID(n int) bson.ObjectID {
	id := bson.ObjectID{0x67, 0x74, 0x85, 0x80, 0x9f, 0x3a, 0xc1, 0x5e}
	binary.BigEndian.PutUint32(id[8:], uint32(n))
	return id
}

// documentNumber is the inverse of documentID, from the id's text.
func documentNumber(id []byte) (n int, ok bool) {
	var raw bson.ObjectID
	if len(id) != hex.EncodedLen(len(raw)) {
		return 0, false
	}
	_, err := hex.Decode(raw[:], id)
	n = int(binary.BigEndian.Uint32(raw[8:]))
	return n, err == nil && raw == documentID(n)
}

type dice struct{ *rand.Rand }

func (d dice) pick(from []string) string { return from[d.IntN(len(from))] }

func (d dice) text(length int) string {
	picked := make([]string, length)
	for i := range picked {
		picked[i] = d.pick(words[:])
	}
	return strings.Join(picked, " ")
}

// price is never whole, because the tools write whole doubles differently and
// a real server would map the field by the first one that it sees.
func (d dice) price() float64 { return float64(100*d.IntN(500)+1+d.IntN(99)) / 100 }
