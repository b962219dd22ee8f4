package couchbase

import (
	"path"
	"slices"
	"strings"

	"github.com/datastream-director/datastream/plugins/settings"
)

// selection is a list of globs over scope.collection. An empty one takes everything.
type selection []string

// systemScope holds the server's own collections, which a wildcard does not reach.
const systemScope = "_system."

func (s selection) check(problems *settings.Problems) {
	for i, pattern := range s {
		scope, collection, _ := strings.Cut(pattern, ".")
		if _, err := path.Match(pattern, ""); err != nil || scope == "" || collection == "" || strings.Contains(collection, ".") {
			problems.Add(settings.Item("collections", i), "%q is not scope.collection; write it like inventory.hotels, inventory.* or _default._default, without the bucket", pattern)
		}
	}
}

func (s selection) matches(name string) bool {
	system := strings.HasPrefix(name, systemScope)
	return len(s) == 0 && !system || slices.ContainsFunc(s, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched && system == strings.HasPrefix(pattern, systemScope)
	})
}

// namespaces lists what is selected, or nothing if only the server can tell.
func (s selection) namespaces(bucket string) (namespaces []string) {
	for _, pattern := range s {
		if strings.ContainsAny(pattern, `*?[\`) {
			return nil
		}
		namespaces = append(namespaces, bucket+"."+pattern)
	}
	return namespaces
}
