package flow

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/join"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// topic is a field of a namespace, on whose values source documents depend through a lookup or a relation.
type topic struct {
	id               uint64
	namespace, field string
	// relation is nil for a lookup.
	relation *pb.Relation
}

func topicOf(namespace, field string) uint64 {
	return xxh3.HashStringSeed(field, xxh3.HashString(namespace))
}

func lookupTopic(namespace, field string) *topic {
	return &topic{id: topicOf(namespace, field), namespace: namespace, field: field}
}

func topicsOf(in *config.Input) (topics []*topic) {
	for _, j := range in.Joins() {
		topics = append(topics, lookupTopic(j.Namespace, j.Field))
	}
	for _, r := range in.Traits.Relations {
		id := xxh3.HashStringSeed(r.Namespace+"\x00"+r.LocalField, topicOf(r.From, r.ForeignField))
		topics = append(topics, &topic{id, r.From, r.ForeignField, r})
	}
	return topics
}

func sameTopics(a, b *config.Input) bool {
	return slices.EqualFunc(topicsOf(a), topicsOf(b), func(x, y *topic) bool { return x.id == y.id })
}

// byKey reports whether the key of a changed document is its value. Otherwise its earlier values must be remembered.
func (t *topic) byKey() bool { return t.field == join.KeyField }

// valuesAt returns what a path holds in a record's body.
func valuesAt(r *record.Record, path string) (values []record.Key) {
	join.Values(bodyOf(r), path, func(v document.Value) {
		if typed, err := v.AppendTyped(nil); err == nil && len(typed) <= soughtBytes {
			values = append(values, typed)
		}
	})
	return values
}

// subject stands, in the store, for one value of a topic: the topic's id, and then the value's hash. A collision only
// sends a document again for nothing.
type subject [16]byte

// subjectOf leaves out the value's kind, since a relation matches 7 with "7".
func subjectOf(topic uint64, spelling []byte) (s subject) {
	binary.BigEndian.PutUint64(s[:], topic)
	binary.BigEndian.PutUint64(s[8:], xxh3.Hash(join.Text(spelling)))
	return s
}

func (t *topic) subject(value record.Key) subject {
	return subjectOf(t.id, join.AppendSpelling(make([]byte, 0, 64), value))
}

func (s subject) topic() uint64 { return binary.BigEndian.Uint64(s[:]) }

// AdviseOnJoins returns what the input's source lacks to serve its joins quickly. It fails if it cannot serve them.
func AdviseOnJoins(ctx context.Context, in *config.Input, supervisor *host.Supervisor) (advice []string, err error) {
	const limit = time.Minute
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var requests []*pb.AdviseRequest
	for _, t := range topicsOf(in) {
		if r := t.relation; r == nil {
			requests = append(requests, &pb.AdviseRequest{Namespace: t.namespace, Field: t.field, Watched: in.Traits.Follows})
		} else {
			chained := slices.ContainsFunc(in.Traits.Relations, func(other *pb.Relation) bool { return other.Namespace == r.From })
			requests = append(requests,
				&pb.AdviseRequest{Namespace: r.From, Field: join.KeyField, Watched: in.Traits.Follows && !chained},
				&pb.AdviseRequest{Namespace: r.Namespace, Field: r.LocalField})
		}
	}
	for _, request := range requests {
		p, err := supervisor.Process(ctx)
		if err != nil {
			return nil, err
		}
		response, err := p.Advise(ctx, request)
		if err != nil {
			return nil, p.Explain(err)
		}
		if response.Advice != "" && !slices.Contains(advice, response.Advice) {
			advice = append(advice, response.Advice)
		}
	}
	return advice, nil
}

var errDamagedDependencies = errors.New("the dependencies of joins in the state are damaged; restore the state, or run director state reset --all")
