package mongodb

import (
	"context"

	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
)

// Lookup gives documents the version of the deployment's latest write, and reads them at or after it.
func (in *input) Lookup(ctx context.Context, stored map[string][]byte, wanted []record.Record, yield func([]record.Record) error) error {
	d, err := in.connect(ctx)
	var read *watch
	if err == nil {
		read, _, d.lift, err = standing(stored)
	}
	if err != nil {
		return in.explain(err)
	}
	keys := map[string][]record.Key{}
	for _, r := range wanted {
		if !in.selection.matches(r.Namespace) {
			return sdk.Fatalf("this input no longer reads %s; add it to namespaces", r.Namespace)
		}
		keys[r.Namespace] = append(keys[r.Namespace], r.Key)
	}
	l := &lookup{deployment: d, twins: newTwins(d, stored), yield: yield}
	l.twins.sorted = read != nil && read.SortsKeys
	for namespace := range keys {
		if err := d.after(ctx, d.now, func(ctx context.Context) error { return l.read(ctx, namespace, keys[namespace]) }); err != nil {
			return in.explain(err)
		}
	}
	return nil
}

// lookup is one call of Lookup.
type lookup struct {
	*deployment
	twins *twins
	yield func([]record.Record) error

	page  []record.Record
	arena arena
}

func (l *lookup) read(ctx context.Context, namespace string, keys []record.Key) error {
	r := l.copyOf(namespace, l.now)
	found := make(map[string]bool, len(keys))
	err := l.fetch(ctx, namespace, keys, func(doc document) error {
		l.page = append(l.page, doc.into(r, &l.arena))
		found[string(l.page[len(l.page)-1].Key.AppendTypedText(nil))] = true // the same for keys that the server holds equal
		if len(l.arena) < pageBytes {
			return nil
		}
		return l.flush(ctx)
	})
	if err != nil {
		return err
	}
	r.Op = record.Delete
	for _, r.Key = range keys {
		if !found[string(r.Key.AppendTypedText(nil))] {
			l.page = append(l.page, r)
		}
	}
	return l.flush(ctx)
}

func (l *lookup) flush(ctx context.Context) error {
	page, err := l.twins.mark(ctx, l.page, positions{})
	if err == nil && len(page) > 0 {
		err = l.yield(page)
	}
	l.page, l.arena = l.page[:0], l.arena.emptied()
	return err
}
