package soak

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/osstest"
	"github.com/datastream-director/datastream/director/flow/monitor"
)

// documents are JSON by SKU. Where a target has several containers, the end of the container's name comes first.
type documents = map[string]string

// expectation is what the targets should hold, worked out from the model alone.
type expectation struct {
	plain, regional, joined, scripted, parts, objects, archive, journal documents
	// letters names the target that lacks each broken document. It may hold any earlier state of that.
	letters map[string]string
}

func (tr *traffic) expect() expectation {
	e := expectation{
		plain: documents{}, regional: documents{}, joined: documents{}, scripted: documents{}, parts: documents{},
		objects: tr.objects, archive: maps.Clone(tr.objects), journal: maps.Clone(tr.lines), letters: map[string]string{},
	}
	maps.Copy(e.archive, tr.lines)
	parts := tr.parts.items()
	for _, p := range parts {
		e.parts[p.SKU] = p.json()
		e.journal[p.SKU] = fmt.Sprintf(`{"_id":%d,%s`, p.ID, p.json()[1:])
	}
	for _, o := range tr.orders.items() {
		e.plain[o.SKU] = o.json()
		e.joined[o.SKU] = fmt.Sprintf(`{"sku":%q,"n":%d}`, o.SKU, o.N)
		if p, ok := parts[o.Part]; ok {
			e.joined[o.SKU] = fmt.Sprintf(`{"sku":%q,"n":%d,"part":{"n":%d}}`, o.SKU, o.N, p.N)
		}
		switch o.Status {
		case "live":
			e.scripted[o.SKU] = fmt.Sprintf(`_%s{"sku":%q,"label":"live%d"}`, o.Region, o.SKU, o.N)
		case "broken":
			e.letters[o.SKU] = "scripted"
		}
	}
	for sku, body := range tr.couch.Documents() { // which failovers make differ from the model
		switch gjson.Get(body, "status").Str {
		case "live":
			e.regional[sku] = "-" + gjson.Get(body, "region").Str + body
		case "broken":
			e.letters[sku] = "regional"
		}
	}
	return e
}

// A comparison is of one target, or of the dead letters.
type comparison struct {
	name string
	want documents
	got  func() (documents, error)
}

// settle waits until all of both directors' targets are exact, and returns how many documents they hold.
func (s *soak) settle() (compared int) {
	e := s.traffic.expect()
	for _, site := range s.sites() {
		s.await(site, "readiness", site.ready)
		for _, c := range s.comparisons(site, e) {
			compared += len(c.want)
			s.await(site, c.name, func() error {
				got, err := c.got()
				maps.DeleteFunc(got, func(sku, _ string) bool { return e.letters[sku] == c.name })
				return cmp.Or(err, e2e.Compare(c.want, got))
			})
		}
		site.tidy()
	}
	return compared
}

// await asks seldom, since a comparison costs far more than the traffic of a second.
func (s *soak) await(site *site, what string, check func() error) {
	s.t.Helper()
	site.director.Until(func() error {
		if err := check(); err != nil {
			time.Sleep(time.Second)
			return fmt.Errorf("the %s director: %s: %w", site.name, what, err)
		}
		return nil
	})
}

func (s *site) ready() error {
	if status, body := s.director.Probe("/readyz"); status != http.StatusOK {
		return fmt.Errorf("/readyz says %d %s", status, body)
	}
	if left := s.oss.Queue().Left; left > 0 {
		return fmt.Errorf("%d messages are left in the queue", left)
	}
	if left := s.oss.Keys(osstest.Bucket); len(left) > 0 {
		return fmt.Errorf("%d objects are not deleted, such as %s", len(left), left[0])
	}
	for _, input := range s.Status().Inputs {
		if input.Condition != monitor.Running {
			return fmt.Errorf("the input %s is %s", input.Name, input.Condition)
		}
	}
	return nil
}

func (s *soak) comparisons(site *site, e expectation) []comparison {
	letters := maps.Clone(e.letters)
	if site.badLines > 0 {
		letters["bad lines"] = strconv.Itoa(site.badLines)
	}
	return []comparison{
		{"plain", e.plain, s.indexed(site, "plain")},
		{"regional", e.regional, s.indexed(site, "regional")},
		{"events", e.objects, s.indexed(site, "events")},
		{"joined", e.joined, s.stored(site, "joined", "")},
		{"scripted", e.scripted, s.stored(site, "scripted", "", "_eu", "_us")},
		{"spare", e.parts, s.stored(site, fmt.Sprint("spare_", site.shape.spare), "")},
		{"archive", e.archive, s.stored(site, "archive", "")},
		{"journal", e.journal, site.journal},
		{"dead letters", letters, site.letters},
	}
}

func (s *soak) indexed(site *site, name string) func() (documents, error) {
	return func() (documents, error) {
		prefix, held := site.prefix+"-"+name, documents{}
		hits, err := e2e.Hits(s.t.Context(), s.search, prefix+"*")
		for _, hit := range hits {
			held[gjson.GetBytes(hit.Source, "sku").Str] += hit.Index[len(prefix):] + string(hit.Source)
		}
		return held, err
	}
}

func (s *soak) stored(site *site, name string, suffixes ...string) func() (documents, error) {
	return func() (documents, error) {
		held, ctx := documents{}, s.t.Context()
		for _, suffix := range suffixes {
			var all []bson.Raw
			cursor, err := s.mongo.Client.Database(site.prefix).Collection(name+suffix).Find(ctx, bson.D{}, options.Find().SetProjection(bson.M{"_id": 0}))
			if err == nil {
				err = cursor.All(ctx, &all)
			}
			if err != nil {
				return nil, err
			}
			for _, document := range all {
				text := e2e.Must(bson.MarshalExtJSON(document, false, false))(s.t)
				held[gjson.GetBytes(text, "sku").Str] += suffix + string(text)
			}
		}
		return held, nil
	}
}

// journal plays the file back. It may repeat a record, but only under the same key.
func (s *site) journal() (documents, error) {
	latest, held := map[string]string{}, documents{}
	for line := range strings.Lines(s.Read("journal.jsonl")) {
		if !gjson.Valid(line) {
			return nil, fmt.Errorf("a line is no JSON: %.200s", line)
		}
		latest[gjson.Get(line, "key").Str] = gjson.Get(line, "body").Raw
	}
	for _, body := range latest {
		if body != "null" {
			held[gjson.Get(body, "sku").Str] += body
		}
	}
	return held, nil
}

func (s *site) letters() (documents, error) {
	held, badLines := documents{}, 0
	for _, letter := range s.Letters() {
		switch letter.Input {
		case "logs":
			badLines++
			held["bad lines"] = strconv.Itoa(badLines)
		case "shop":
			held["order"+letter.Key] += letter.Target
		default:
			held[letter.Key] += letter.Target
		}
	}
	return held, nil
}

// tidy does an operator's chores: it purges the bad lines, and removes all log files but the one in use.
func (s *site) tidy() {
	if s.badLines > 0 {
		s.Run(0, "dead-letters", "purge", "--input", "logs", "--yes")
		s.badLines = 0
	}
	logs, bad := e2e.Must(filepath.Glob(s.Path("in/0*")))(s.t), e2e.Must(filepath.Glob(s.Path("in/bad*")))(s.t)
	for _, path := range append(bad, logs[:len(logs)-1]...) {
		e2e.Check(s.t, os.Remove(path))
	}
}
