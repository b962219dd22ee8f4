package route

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/pipelines/item"
	"github.com/datastream-director/datastream/plugins/record"
)

// addresser fills targets' templates.
type addresser struct {
	// arena holds ids and routings. Its bytes are never reused.
	arena   []byte
	spelled []byte
	cleaned map[*config.Link]map[string]string
}

func (a *addresser) address(out *record.Record, at *stop, it *pipelines.Item) (err error) {
	address, traits := &at.Target.Address, at.Target.Traits
	if out.Address = (record.Address{Container: at.container}); at.container == "" {
		if a.spelled, err = address.AppendContainer(a.spelled[:0], it); err != nil {
			return err
		}
		out.Container = a.clean(at.Link)
	}
	if address.ID != nil {
		if chosen := address.Chosen(item.AddressID, it); chosen != "" {
			out.ID = []byte(chosen)
		} else if out.ID, err = a.fill(at.idPrefix, address.ID, it); err != nil {
			return fmt.Errorf("%s: %w", traits.Id.Field, err)
		}
		if limit := int(traits.IdMaxBytes); limit > 0 && (len(out.ID) == 0 || len(out.ID) > limit || !utf8.Valid(out.ID)) {
			sum := sha256.Sum256(out.ID)
			out.ID = hex.AppendEncode([]byte(at.idPrefix+at.idLead), sum[:])
		}
	}
	if chosen := address.Chosen(item.AddressRouting, it); chosen != "" {
		out.Routing = []byte(chosen)
	} else if address.Routing != nil {
		if out.Routing, err = a.fill("", address.Routing, it); err != nil {
			return fmt.Errorf("%s: %w", traits.Routing.Field, err)
		}
	}
	return nil
}

func (a *addresser) fill(prefix string, t *pipelines.Template, it *pipelines.Item) (text []byte, err error) {
	const chunk, leastRoom = 16 << 10, 256
	if cap(a.arena) < leastRoom {
		a.arena = make([]byte, 0, chunk)
	}
	text, err = t.Append(append(a.arena, prefix...), it)
	a.arena = text[len(text):]
	return slices.Clip(text), err
}

// clean returns the usable name for what is spelled, from a cache.
func (a *addresser) clean(l *config.Link) string {
	const mostNames = 10_000
	if len(a.spelled) == 0 {
		return ""
	}
	names := a.cleaned[l]
	name, ok := names[string(a.spelled)]
	if !ok {
		if a.cleaned == nil {
			a.cleaned = map[*config.Link]map[string]string{}
		}
		if names == nil || len(names) == mostNames {
			names = map[string]string{}
			a.cleaned[l] = names
		}
		name = l.Target.Address.Clean(string(a.spelled))
		names[string(a.spelled)] = name
	}
	return name
}
