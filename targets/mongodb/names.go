package mongodb

import (
	"fmt"
	"regexp"
	"strings"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

const (
	databaseForbidden   = "/\\. \"$*<>:|?\x00"
	collectionForbidden = "$\x00"

	maxDatabaseBytes  = 63
	maxNamespaceBytes = 255
	// A time series is stored in a second collection, whose name has this in front and must fit too.
	bucketsPrefix = "system.buckets."
)

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

func isTemplate(name string) bool { return strings.ContainsAny(name, "{}") }

// fixedText returns a template without its placeholders.
func fixedText(template string) string { return placeholder.ReplaceAllString(template, "") }

// namePattern matches every name that a template can yield.
func namePattern(template string) *regexp.Regexp {
	parts := placeholder.Split(strings.ToValidUTF8(template, "\uFFFD"), -1)
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part)
	}
	return regexp.MustCompile(`(?s)^` + strings.Join(parts, ".*") + `$`)
}

func isReserved(collection string) bool {
	return strings.HasPrefix(collection, ".") || strings.HasPrefix(collection, "system.")
}

func (s *Settings) lintDatabase(problems *settings.Problems) {
	switch text := fixedText(s.Database); {
	case s.Database == "":
		problems.Add("database", "database is empty; name the database to write to")
	case strings.ContainsAny(text, databaseForbidden):
		problems.Add("database", `database %q holds a character that MongoDB forbids there; leave out spaces, NUL and / \ . " $ * < > : | ?`, s.Database)
	case len(text) > maxDatabaseBytes:
		problems.Add("database", "database has %d bytes; shorten it to %d or fewer", len(text), maxDatabaseBytes)
	}
}

func (s *Settings) lintCollection(problems *settings.Problems) {
	switch {
	case s.Collection == "":
		problems.Add("collection", "collection is empty; name the collection to write to")
	case strings.ContainsAny(fixedText(s.Collection), collectionForbidden):
		problems.Add("collection", "collection %q has a $ or NUL outside braces, which MongoDB forbids; remove it", s.Collection)
	default:
		s.lintName(problems, "collection", s.Collection)
	}
}

func (s *Settings) lintName(problems *settings.Problems, field, name string) {
	if isReserved(name) {
		problems.Add(field, `%s %q starts with "." or "system.", which MongoDB does not leave to users; start it otherwise`, field, name)
	}
	if excess := s.excess(fixedText(s.Database), fixedText(name)); excess > 0 && len(s.Database) <= maxDatabaseBytes {
		problems.Add(field, "%s is too long for MongoDB, together with the database's name; shorten it by %d bytes", field, excess)
	}
}

func (s *Settings) lintMissingField(problems *settings.Problems) {
	const fallback = "collection_fallback"
	switch {
	case s.Fallback == "" && s.MissingField == missingFallback:
		problems.Add("collection_missing_field", "collection_missing_field is fallback, but no collection is named for it; add collection_fallback")
	case s.Fallback == "":
	case isTemplate(s.Fallback) || strings.ContainsAny(s.Fallback, collectionForbidden):
		problems.Add(fallback, "collection_fallback %q is not a plain name; leave out braces, $ and NUL", s.Fallback)
	case s.MissingField != missingFallback:
		problems.Warn(fallback, "collection_fallback is not used; set collection_missing_field to fallback")
	default:
		s.lintName(problems, fallback, s.Fallback)
	}
	if strings.ContainsAny(s.DefaultValue, collectionForbidden) {
		problems.Add("collection_default_value", "collection_default_value %q cannot be part of a collection's name; leave out $ and NUL", s.DefaultValue)
	}
}

// excess returns the number of bytes by which a namespace is too long.
func (s *Settings) excess(database, collection string) int {
	n := len(database) + len(".") + len(collection)
	if s.TimeSeries.Status {
		n += len(bucketsPrefix)
	}
	return n - maxNamespaceBytes
}

// nameFault says why the names that the templates gave are unusable, or returns "".
func (s *Settings) nameFault(database, collection string) string {
	const remedy = "; change the template, or the field in a pipeline"
	switch {
	case database == "" || collection == "":
		return "the name of the database or collection is empty" + remedy
	case len(database) > maxDatabaseBytes:
		return fmt.Sprintf("the database name %.80q has %d bytes, and MongoDB allows %d", database, len(database), maxDatabaseBytes) + remedy
	case isTemplate(s.Database) && isServersOwn(database):
		return fmt.Sprintf("the database %q is MongoDB's own", database) + remedy
	case isReserved(collection):
		return fmt.Sprintf(`the collection name %.80q starts with "." or "system.", which MongoDB does not leave to users`, collection) + remedy
	case s.excess(database, collection) > 0:
		return fmt.Sprintf("the collection name %.80q is %d bytes too long for MongoDB", collection, s.excess(database, collection)) + remedy
	}
	return ""
}

func isServersOwn(database string) bool {
	database = strings.ToLower(database)
	return database == "admin" || database == "local" || database == "config"
}

func (s *Settings) container() []*sdk.Name {
	database := &sdk.Name{Template: &sdk.Template{Field: "database", Text: s.Database}, Forbidden: databaseForbidden}
	collection := &sdk.Name{Template: &sdk.Template{Field: "collection", Text: s.Collection}, Forbidden: collectionForbidden}
	switch s.MissingField {
	case missingDrop:
		database.OnMissing, collection.OnMissing = pb.Name_ON_MISSING_DROP, pb.Name_ON_MISSING_DROP
	case missingDefaultValue:
		database.OnMissing, collection.OnMissing = pb.Name_ON_MISSING_DEFAULT_VALUE, pb.Name_ON_MISSING_DEFAULT_VALUE
		database.Substitute, collection.Substitute = s.DefaultValue, s.DefaultValue
	case missingFallback:
		collection.OnMissing, collection.Substitute = pb.Name_ON_MISSING_FALLBACK, s.Fallback
	}
	return []*sdk.Name{database, collection}
}
