package mongodb

import (
	"encoding/json"
	"regexp"
	"slices"

	"github.com/zeebo/xxh3"
)

// form stands for something that shapes the documents of some namespaces. When it changes they are copied again.
type form struct {
	// Namespaces is a regular expression.
	Namespaces string `bson:"namespaces"`
	Hash       int64  `bson:"hash"`
}

func (d *deployment) forms() (forms []form) {
	exactly := func(namespace string) string { return "^" + regexp.QuoteMeta(namespace) + "$" }
	for i, r := range d.recipes {
		stages, _ := json.Marshal([][]json.RawMessage{d.Aggregate[i].Stages, d.Aggregate[i].Stream}) // they came as JSON
		forms = append(forms, form{r.selection.included.String(), int64(xxh3.Hash(stages))})
	}
	for _, name := range sortedKeys(d.views) {
		forms = append(forms, form{exactly(name), int64(d.views[name].definition)})
	}
	if d.GridFS != nil {
		for _, name := range d.GridFS.Namespaces {
			forms = append(forms, form{exactly(name), int64(d.GridFS.MaxSize)})
		}
	}
	return forms
}

// reshaped reports whether a namespace's documents have another form than they had.
func (w *watch) reshaped(before *watch, namespace string) bool {
	hashes := func(forms []form) (all []int64) {
		for _, f := range forms {
			if matches, _ := regexp.MatchString(f.Namespaces, namespace); matches {
				all = append(all, f.Hash)
			}
		}
		return all
	}
	return before != nil && !slices.Equal(hashes(before.Forms), hashes(w.Forms))
}

// differs reports whether the settings that decide what is read were edited.
func (w *watch) differs(before *watch) bool {
	return before != nil && (!slices.Equal(before.Namespaces, w.Namespaces) || !slices.Equal(before.Exclude, w.Exclude) ||
		!slices.Equal(before.Joined, w.Joined) || !slices.Equal(before.Forms, w.Forms))
}
