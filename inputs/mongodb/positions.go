package mongodb

import (
	"maps"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/plugins/sdk"
)

// The keys of the positions, whose values are BSON.
const (
	watchKey     = "watch"
	streamKey    = "stream"
	taskPrefix   = "copy/"
	twinPrefix   = "twin/"
	layoutPrefix = "layout/"
	liftKey      = "lift"
)

// watch is what the other positions are about.
type watch struct {
	Source     identity `bson:"source"`
	Namespaces []string `bson:"namespaces"`
	Exclude    []string `bson:"exclude"`
	Joined     []string `bson:"joined,omitempty"`
	Forms      []form   `bson:"forms,omitempty"`
	Views      []string `bson:"views,omitempty"`
	Round      int64    `bson:"round"`
	// SortsKeys is that of the latest read, for lookups.
	SortsKeys bool `bson:"sorts_keys,omitempty"`
	// Uneven says that these positions are merged from shards of which some had not read the same.
	Uneven bool `bson:"uneven,omitempty"`
}

// bookmark is a place in the stream: after Token if there is one, or else at Time.
type bookmark struct {
	Token bson.Raw    `bson:"token,omitempty"`
	Time  clusterTime `bson:"time"`
}

// task is a range of a collection's _id index that is still to be copied.
type task struct {
	Namespace string `bson:"namespace"`
	// From and To are {_id: value}, or empty for an end of the index. To is left out, and so is From once Copied > 0.
	From bson.Raw `bson:"from,omitempty"`
	To   bson.Raw `bson:"to,omitempty"`
	// Whole says that the collection has not been considered for splitting.
	Whole     bool  `bson:"whole,omitempty"`
	Requested bool  `bson:"requested,omitempty"`
	Repeated  bool  `bson:"repeated,omitempty"`
	Copied    int64 `bson:"copied"`
	Estimate  int64 `bson:"estimate"`

	key       string
	withdrawn bool
}

// positions are those that director has stored, or changes to them.
type positions map[string][]byte

func put[T any](p positions, key string, value T) {
	p[key], _ = bson.Marshal(value) // these types always have a BSON form
}

// get returns nil for a key that is not there.
func get[T any](p positions, key string) (*T, error) {
	if p[key] == nil {
		return nil, nil
	}
	value := new(T)
	if err := bson.Unmarshal(p[key], value); err != nil {
		return nil, sdk.Fatalf("the stored position %q is not one of a mongodb input (%w); rename the input, or %s", key, err, startOver)
	}
	return value, nil
}

// standing returns the positions of which there is one.
func standing(p positions) (w *watch, at *bookmark, l lift, err error) {
	if w, err = get[watch](p, watchKey); err == nil {
		at, err = get[bookmark](p, streamKey)
	}
	var stored *lift
	if err == nil {
		stored, err = get[lift](p, liftKey)
	}
	if stored != nil {
		l = *stored
	}
	return w, at, l, err
}

func (p positions) keysWith(prefix string) []string {
	return slices.DeleteFunc(sortedKeys(p), func(key string) bool { return !strings.HasPrefix(key, prefix) })
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
