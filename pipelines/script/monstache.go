package script

import (
	"cmp"
	"fmt"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
)

// metaField is where a mapper says how its document is to be written.
const metaField = "_meta_monstache"

// showAddress returns the item with what earlier steps have chosen in its metaField. What the source had there is
// taken out, as a document must not choose its own index.
func showAddress(it *item.Item) (*item.Item, error) {
	address, field := item.Address.Get(it), item.BodyField(metaField)
	if !address.Exists() && !field.Get(it).Exists() {
		return it, nil
	}
	shown := it.Fork()
	if field.Remove(shown); !address.Exists() {
		return shown, nil
	}
	return shown, field.Set(shown, it.Arena().Clone(address))
}

// steer makes a mapper's result the item's body, and its metaField the item's address.
func steer(it *item.Item, result document.Value) (item.Verdict, error) {
	arena := it.Arena()
	result = arena.Open(result)
	meta := result.Take(metaField)
	if !meta.IsNil() && meta.Kind() != document.Object {
		return item.Passed, fmt.Errorf("%s is %s; make it an object, like {index: \"name\"}", metaField, meta.Kind())
	}
	if meta.Field("skip").Exists() {
		return item.Skipped, nil
	}
	address := arena.Object()
	for _, key := range [...]string{"index", "id", "routing", "pipeline"} {
		v := meta.Field(key)
		if v.IsContainer() {
			return item.Passed, fmt.Errorf("%s.%s is %s; make it text or a number", metaField, key, v.Kind())
		}
		text := v.Text()
		if key == "routing" {
			text = cmp.Or(text, meta.Field("parent").Text())
		}
		if text != "" {
			address.Put(key, document.Text(text))
		}
	}
	if address.Len() > 0 || item.Address.Get(it).Exists() {
		if err := item.Address.Set(it, address); err != nil {
			return item.Passed, err
		}
	}
	return item.Passed, body.Set(it, result)
}

// describeUpdate returns MongoDB's updateDescription, rebuilt from the changed paths and the document as it was read.
// It is empty for anything but an update of some fields.
func describeUpdate(it *item.Item) (document.Value, error) {
	paths, read := it.Changes()
	if len(paths) == 0 {
		return document.FromJSON("{}"), nil
	}
	arena := it.Arena()
	read = arena.Open(read)
	description, updated, removed := arena.Object(), arena.Object(), arena.Array()
	for _, path := range paths {
		if v := document.Path(path).Get(read); v.Exists() {
			updated.Put(path, v)
		} else {
			removed.Add(document.Text(path))
		}
	}
	description.Put("updatedFields", updated)
	description.Put("removedFields", removed)
	description.Put("truncatedArrays", arena.Array())
	return lasting(description)
}
