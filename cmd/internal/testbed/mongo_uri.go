package testbed

import "strings"

// URIOf returns URI with a database in it.
func (m *Mongo) URIOf(database string) string {
	scheme, rest, _ := strings.Cut(m.URI, "://")
	rest, options, _ := strings.Cut(rest, "?")
	hosts, _, _ := strings.Cut(rest, "/")
	return scheme + "://" + hosts + "/" + database + "?" + options
}
