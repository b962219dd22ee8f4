package mongodb

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/plugins/rawbson"
)

// stage is one stage of an aggregation: a document with one field.
type stage bson.Raw

// MarshalBSON implements bson.Marshaler.
func (s stage) MarshalBSON() ([]byte, error) { return s, nil }

func newStage(operator string, argument any) stage {
	s, _ := bson.Marshal(bson.D{{Key: operator, Value: argument}}) // our own stages always have a BSON form
	return s
}

// parseStages reads a stage, or text that holds a stage or a list of them, in Extended JSON.
func parseStages(item json.RawMessage) ([]stage, error) {
	var text string
	if json.Unmarshal(item, &text) == nil {
		item = json.RawMessage(text)
	}
	if item = bytes.TrimSpace(item); !bytes.HasPrefix(item, []byte("[")) {
		item = slices.Concat([]byte("["), item, []byte("]"))
	}
	var parsed struct{ Stages []bson.Raw }
	if err := bson.UnmarshalExtJSON(slices.Concat([]byte(`{"stages":`), item, []byte("}")), false, &parsed); err != nil {
		return nil, fmt.Errorf("this is not a stage in Extended JSON (%w); write it like {$match: {status: live}}", err)
	}
	stages := make([]stage, len(parsed.Stages))
	for i, raw := range parsed.Stages {
		name, _, rest, _ := rawbson.Next(rawbson.Elements(raw))
		if !bytes.HasPrefix(name, []byte("$")) || len(rest) > 0 {
			return nil, errors.New("a stage has one key, which starts with $; write it like {$match: {status: live}}, one to each item of the list")
		}
		stages[i] = stage(raw)
	}
	return stages, nil
}

func (s stage) parts() (operator string, argument bson.RawValue) {
	element := bson.Raw(s).Index(0)
	return element.Key(), element.Value()
}

func (s stage) operator() string {
	operator, _ := s.parts()
	return operator
}

// isSolitary reports whether what a stage makes of a document does not depend on the others that pass through it.
func (s stage) isSolitary() bool {
	switch operator, argument := s.parts(); operator {
	case "$match", "$project", "$addFields", "$set", "$unset", "$lookup", "$graphLookup", "$unwind", "$redact", "$sort", "$replaceRoot", "$replaceWith":
		return true
	case "$group":
		return textOf(member(argument, "_id")) == "$_id"
	}
	return false
}

// keepsID reports whether a stage is solitary, and sure to leave _id as it is.
func (s stage) keepsID() bool {
	switch operator, argument := s.parts(); operator {
	case "$project", "$addFields", "$set":
		return !slices.ContainsFunc(elementsOf(argument), func(field bson.RawElement) bool {
			number, _ := field.Value().AsInt64OK()
			included, _ := field.Value().BooleanOK()
			kept := textOf(field.Value()) == "$_id" || operator == "$project" && (included || number != 0)
			return isWithinID(field.Key()) && (field.Key() != "_id" || !kept)
		})
	case "$unset":
		return !isWithinID(textOf(argument)) && !slices.ContainsFunc(elementsOf(argument), func(name bson.RawElement) bool { return isWithinID(textOf(name.Value())) })
	case "$lookup", "$graphLookup":
		return !isWithinID(textOf(member(argument, "as")))
	case "$unwind":
		return !isWithinID(strings.TrimPrefix(textOf(argument)+textOf(member(argument, "path")), "$"))
	case "$replaceRoot":
		return mergesRootLast(member(argument, "newRoot"))
	case "$replaceWith":
		return mergesRootLast(argument)
	}
	return s.isSolitary()
}

func keepID(stages []stage) bool {
	return !slices.ContainsFunc(stages, func(s stage) bool { return !s.keepsID() })
}

func isWithinID(path string) bool { return path == "_id" || strings.HasPrefix(path, "_id.") }

func mergesRootLast(root bson.RawValue) bool {
	merged := elementsOf(member(root, "$mergeObjects"))
	return len(merged) > 0 && textOf(merged[len(merged)-1].Value()) == "$$ROOT"
}

// withID returns stages whose results have the _id of the document that they came from. Stages that might lose it
// are run on each document alone, which is slower.
func withID(stages []stage) []stage {
	if keepID(stages) {
		return stages
	}
	alone := slices.Concat([]stage{newStage("$documents", bson.A{"$$source"})}, stages)
	return append([]stage{
		newStage("$lookup", bson.M{"let": bson.M{"source": "$$ROOT"}, "pipeline": alone, "as": "_result"}),
		newStage("$unwind", "$_result"),
	}, promote("$_result"))
}

// promote makes a field the document, under the _id that is there.
func promote(field string) stage {
	id := bson.M{"_id": "$_id"}
	return newStage("$replaceWith", bson.M{"$mergeObjects": bson.A{id, field, id}})
}

// reads reports whether a part of a stage refers to one of some top-level fields. In a condition, keys do too.
func reads(v bson.RawValue, inCondition bool, fields ...string) bool {
	isOne := func(path string) bool {
		first, _, _ := strings.Cut(path, ".")
		return slices.Contains(fields, first)
	}
	if path, isPath := strings.CutPrefix(textOf(v), "$"); isPath {
		return isOne(strings.TrimPrefix(strings.TrimPrefix(path, "$ROOT."), "$CURRENT."))
	}
	return slices.ContainsFunc(elementsOf(v), func(e bson.RawElement) bool {
		isLogical := v.Type == bson.TypeArray || strings.HasPrefix(e.Key(), "$")
		return inCondition && isOne(e.Key()) || reads(e.Value(), inCondition && isLogical, fields...)
	})
}

// These three return nothing for a value of another type.

func textOf(v bson.RawValue) string {
	text, _ := v.StringValueOK()
	return text
}

func member(v bson.RawValue, name string) bson.RawValue {
	document, _ := v.DocumentOK()
	return document.Lookup(name)
}

func elementsOf(v bson.RawValue) []bson.RawElement {
	if v.Type != bson.TypeEmbeddedDocument && v.Type != bson.TypeArray {
		return nil
	}
	elements, _ := bson.Raw(v.Value).Elements()
	return elements
}
