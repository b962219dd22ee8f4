package processors

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
	"github.com/datastream-director/datastream/plugins/settings"
)

type maskSettings struct {
	Field         []string        `json:"field" required:"true" min:"1" doc:"The fields to hide. A path leads into every item of an array."`
	IgnoreMissing bool            `json:"ignore_missing" doc:"Pass over a field that is missing."`
	Method        string          `json:"method" enum:"redact,hash" doc:"redact writes the replacement. hash writes the HMAC-SHA-256 of the value's text, in hex, so that equal values can still be matched. Unset, it is hash if there is a key."`
	Replacement   string          `json:"replacement" default:"******" doc:"What redact writes."`
	Key           settings.Secret `json:"key" doc:"The key of the hash. Whoever has it can test guesses, so make it long and random."`
}

func declareMask() Declaration {
	return editor(maskSettings.build, Declaration{
		Name: "mask",
		Own:  true,
		Summary: "Hides values. An object or an array keeps its shape and has each value in it hidden; null stays null. " +
			"When one field is missing, the step fails only after it has hidden the others.",
		Example: Example{`{ field: cards.number }`, `{"cards":[{"number":"4111","kind":"visa"}]}`, `{"cards":[{"number":"******","kind":"visa"}]}`},
	})
}

func (s maskSettings) build(b *builder) edit {
	switch {
	case s.Method == "hash" && s.Key == "" && !b.given.Field("key").Exists(), b.has("key") && s.Key == "":
		b.fault("", "a hash without a key is undone by guessing; add key: $secret{name}")
	case s.Method == "redact" && s.Key != "":
		b.fault("key", "redact uses no key; remove it, or set method: hash")
	}
	for i, name := range s.Field {
		covers := func(other string) bool { return strings.HasPrefix(name, other+".") }
		if slices.Contains(s.Field[:i], name) || slices.ContainsFunc(s.Field, covers) {
			b.fault(settings.Item("field", i), "%s is hidden by another item of the list; remove it", name)
		}
	}
	hidden, root := b.selection("field", s.Field), b.target("field", "$doc")
	return func(it *item.Item) error {
		m := masking{&s, it.Arena(), make([]bool, len(s.Field))}
		body, err := m.apply(hidden, it.Body(), 0)
		if err == nil {
			err = root.Set(it, body)
		} else {
			// A failure that can be ignored would let the values through.
			_ = it.Arena().Spend(document.Budget)
		}
		if missing := slices.Index(m.found, false); err == nil && missing >= 0 && !s.IgnoreMissing {
			return absent(item.BodyField(s.Field[missing]), value{})
		}
		return err
	}
}

// masking is the work on one record.
type masking struct {
	*maskSettings
	arena *document.Arena
	found []bool
}

func (m masking) apply(hidden *selection, v value, depth int) (value, error) {
	if hidden == nil {
		return v, nil
	}
	if hidden.whole {
		if m.found[hidden.index] = true; !v.IsContainer() && !v.IsNil() {
			return m.hide(v), nil
		}
	}
	return mapMembers(m.arena, v, depth, func(_ value, name string, member value) (value, error) {
		return m.apply(hidden.inside(v, name), member, depth+1)
	})
}

func (m masking) hide(v value) value {
	if m.Key == "" {
		return document.Text(m.Replacement)
	}
	mac := hmac.New(sha256.New, []byte(m.Key))
	mac.Write(v.AppendText(m.arena.Scratch()))
	return document.Text(m.arena.Keep(hex.AppendEncode(m.arena.Scratch(), mac.Sum(nil))))
}
