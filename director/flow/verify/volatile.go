package verify

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/director/flow/address"
	"github.com/datastream-director/datastream/director/flow/lookup"
	"github.com/datastream-director/datastream/plugins/record"
)

// withoutVolatile leaves out what depends on when and how a document last changed, or on chance. It finds that by
// routing each suspect's document again, as an update of long ago.
func (a *audit) withoutVolatile(ctx context.Context, suspects []suspect, joined *lookup.Finder) ([]suspect, error) {
	const longAgo = -(400*24*time.Hour + time.Hour + time.Minute + time.Second + time.Millisecond) // no part of a date stays
	var updates []record.Record
	indexOf := map[*yield]int{}
	for _, s := range suspects {
		if _, known := indexOf[s.yield]; !known {
			indexOf[s.yield], updates = len(updates), append(updates, asUpdate(*s.source, longAgo))
		}
	}
	others, err := a.rehearseWith(ctx, updates, joined, longAgo)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	kept := suspects[:0]
	for _, s := range suspects {
		if s.kind == missing {
			a.lacking[s.wanted.Container] = true
		}
		other := others[indexOf[s.yield]]
		at := slices.IndexFunc(other.records, func(r record.Record) bool {
			return r.Op.HasBody() && address.SameDocument(&r.Address, &s.wanted.Address)
		})
		if s.kind != unremembered && (!other.decided || (at >= 0) != s.wanted.Op.HasBody()) {
			if a.round == 0 {
				a.report.Unchecked++
			}
			continue
		}
		if len(s.fields) > 0 && at >= 0 {
			if s.fields = a.steady(s.fields, s.wanted, &other.records[at]); len(s.fields) == 0 {
				continue
			}
		}
		kept = append(kept, s)
	}
	return kept, nil
}

// asUpdate returns a document as the update that has set all of its fields to what they were.
func asUpdate(r record.Record, skew time.Duration) record.Record {
	if r.Op.HasBody() {
		r.Op, r.Time, r.Extra = record.Update, r.Time+skew.Milliseconds(), &record.Extra{Before: r.Body}
		for name := range jsonOf(&r).ForEach {
			r.Extra.Changed = append(r.Extra.Changed, name.Str)
		}
	}
	return r
}

// steady returns those of the fields in which two yields of one document agree.
func (a *audit) steady(fields []string, one, other *record.Record) []string {
	if bytes.Equal(one.Body, other.Body) {
		return fields
	}
	for _, volatile := range record.DifferingFields(jsonOf(one), jsonOf(other)) {
		a.report.Note("the field %q was not compared, since it depends on the clock, on the change that was made, or on chance", volatile)
		fields = slices.DeleteFunc(fields, func(field string) bool { return field == volatile || strings.HasPrefix(field, volatile+".") })
	}
	return fields
}

// jsonOf returns a body, or nothing if it has no JSON form.
func jsonOf(r *record.Record) gjson.Result {
	text, err := r.AppendJSON(nil)
	if err != nil {
		return gjson.Result{}
	}
	return gjson.ParseBytes(text)
}
