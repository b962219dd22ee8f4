package mongodb

import (
	"encoding/json"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/plugins/settings"
)

// Aggregate is the stages that the server runs on the documents of some namespaces.
type Aggregate struct {
	Namespaces []string          `json:"namespaces" default:"['*']" min:"1" doc:"Which of the input's namespaces get these stages, written in the same forms."`
	Stages     []json.RawMessage `json:"stages" doc:"Stages over documents, in Extended JSON. They serve the copy and, unless stream is set, changes too."`
	Stream     []json.RawMessage `json:"stream" doc:"Stages over change events, which hold the document as fullDocument. For changes they take the place of stages. Deletes always pass."`
}

// recipe is an Aggregate that has been checked.
type recipe struct {
	selection *selection
	// forCopies run on documents.
	forCopies []stage
	// ownStream says that changes have stages of their own: conditions, which the stream can test since they need
	// no document, and then forEvents.
	ownStream  bool
	conditions []bson.M
	forEvents  []stage
	// mayLoseID says that some stages are run on each document alone.
	mayLoseID bool
}

// The fields of an event that are not there when its document is read.
var eventOnly = []string{"updateDescription", "clusterTime", "wallTime", "fullDocumentBeforeChange", "txnNumber", "lsid"}

func newRecipe(a Aggregate) (*recipe, settings.Problems) {
	r := &recipe{ownStream: a.Stream != nil}
	var problems settings.Problems
	r.selection, problems = newSelection(a.Namespaces, nil)
	each := func(list string, items []json.RawMessage, add func(field string, s stage)) {
		for i, item := range items {
			field := settings.Item(list, i)
			stages, err := parseStages(item)
			if err != nil {
				problems.Add(field, "%v", err)
			}
			for _, s := range stages {
				if s.isSolitary() {
					add(field, s)
				} else {
					problems.Add(field, "%s is not known to treat each document by itself, so a change could not be run through it; put it in a view, and name the view in namespaces", s.operator())
				}
			}
		}
	}
	each("stages", a.Stages, func(_ string, s stage) { r.forCopies = append(r.forCopies, s) })
	each("stream", a.Stream, func(field string, s stage) {
		if s = r.takeConditions(s); s == nil {
			return
		}
		if operator, argument := s.parts(); reads(argument, operator == "$match", eventOnly...) {
			problems.Add(field, "this stage runs on the document as it is read afterwards, without %s; test those in a $match at the start, apart from fullDocument, or use $changed, $before and $time in a pipeline", strings.Join(eventOnly, ", "))
		}
		r.forEvents = append(r.forEvents, s)
	})
	if len(r.conditions) > 0 && slices.ContainsFunc(r.forEvents, func(s stage) bool { return s.operator() == "$match" }) {
		r.conditions = nil
		problems.Warn("stream", "the conditions that do not read fullDocument are not applied, since they could hide the update by which a document leaves the others; remove them")
	}
	if a.Stages == nil && r.forEvents != nil {
		problems.Warn("stream", "copies and repairs do not pass through stream, so they deliver documents as they are; add stages that do the same, or stages: []")
	}
	if len(a.Stages) == 0 && !r.ownStream {
		problems.Add("", "this entry does nothing; give it stages or stream")
	}
	r.mayLoseID = !keepID(r.forCopies) || !keepID(r.forEvents)
	r.forCopies, r.forEvents = withID(r.forCopies), withID(r.forEvents)
	return r, problems
}

// takeConditions returns what is left of a stage, if anything, without the conditions that the stream can test.
func (r *recipe) takeConditions(s stage) stage {
	operator, argument := s.parts()
	if operator != "$match" || argument.Type != bson.TypeEmbeddedDocument || slices.ContainsFunc(r.forEvents, func(s stage) bool { return s.operator() != "$match" }) {
		return s
	}
	var left bson.A
	for _, condition := range conjuncts(argument) {
		if _, raw := newStage("$match", condition).parts(); reads(raw, true, "fullDocument") {
			left = append(left, condition)
		} else {
			r.conditions = append(r.conditions, condition)
		}
	}
	if left == nil {
		return nil
	}
	return newStage("$match", bson.M{"$and": left})
}

// conjuncts returns the parts of a condition that must all hold.
func conjuncts(condition bson.RawValue) (all []bson.M) {
	for _, e := range elementsOf(condition) {
		if e.Key() != "$and" {
			all = append(all, bson.M{e.Key(): e.Value()})
			continue
		}
		for _, part := range elementsOf(e.Value()) {
			all = append(all, conjuncts(part.Value())...)
		}
	}
	return all
}

// recipeFor returns nil for a namespace that has none.
func (in *input) recipeFor(namespace string) *recipe {
	for _, r := range in.recipes {
		if r.selection.matches(namespace) {
			return r
		}
	}
	return nil
}

// stagesFor returns the stages for the documents of a copy or, given an operation, of such changes.
func (r *recipe) stagesFor(namespace, operation string) []stage {
	switch {
	case r == nil:
		return nil
	case operation == "" || !r.ownStream:
		return r.forCopies
	case len(r.forEvents) == 0:
		return nil
	}
	database, collection, _ := strings.Cut(namespace, ".")
	asEvent := newStage("$replaceWith", bson.M{
		"_id": "$_id", "operationType": operation, "documentKey": bson.M{"_id": "$_id"}, "fullDocument": "$$ROOT",
		"ns": bson.M{"$literal": bson.D{{Key: "db", Value: database}, {Key: "coll", Value: collection}}},
	})
	return slices.Concat([]stage{asEvent}, r.forEvents, []stage{promote("$fullDocument")})
}

// eventFilters returns a condition on events for each recipe that has some. Each lets through all but the inserts,
// updates and replaces of its own namespaces, and spares some that others depend on.
func (in *input) eventFilters(spared []string) (filters []bson.M) {
	namespace := bson.M{"$concat": bson.A{"$ns.db", ".", "$ns.coll"}}
	others := bson.A{bson.M{"$in": bson.A{namespace, bson.M{"$literal": append([]string{}, spared...)}}}}
	for _, r := range in.recipes {
		matches := bson.M{"$regexMatch": bson.M{"input": namespace, "regex": r.selection.included.String()}}
		if len(r.conditions) > 0 {
			filters = append(filters, bson.M{"$or": bson.A{
				bson.M{"operationType": bson.M{"$nin": bson.A{"insert", "update", "replace"}}},
				bson.M{"$and": r.conditions},
				bson.M{"$expr": bson.M{"$or": append(slices.Clip(others), bson.M{"$not": bson.A{matches}})}},
			}})
		}
		others = append(others, matches)
	}
	return filters
}
