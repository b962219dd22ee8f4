package flow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/plugins/record"
)

// findLeftovers files what the target holds and the source does not account for: first by the addresses that are
// remembered, and then by listing the containers.
func (a *audit) findLeftovers(ctx context.Context) error {
	namespaces, err := a.mirrored(ctx)
	if err != nil {
		return err
	}
	owners := map[string][]string{} // the namespaces, by container
	for _, namespace := range namespaces {
		if a.link.Remembers {
			if err := a.findRemembered(ctx, namespace); err != nil {
				return err
			}
		}
		if container := fixedContainer(a.input, a.link.Target, namespace); container != "" {
			owners[container] = append(owners[container], namespace)
		}
	}
	for f := range a.feeds {
		if _, ok := slices.BinarySearch(namespaces, f.namespace); ok {
			owners[f.container] = append(owners[f.container], f.namespace)
		}
	}
	for _, container := range slices.Sorted(maps.Keys(owners)) {
		if err := a.findIn(ctx, container, union(owners[container], nil)); err != nil {
			return fmt.Errorf("list %s: %w", container, err)
		}
	}
	return nil
}

// fixedContainer is empty where the documents themselves name it.
func fixedContainer(in *config.Input, t *config.Target, namespace string) string {
	if !t.Address.Fixed() {
		return ""
	}
	return t.Address.Clean(t.Address.Pattern(in.Name, namespace))
}

// mirrored returns, in order, the namespaces whose deletes reach the target. One may have no document left.
func (a *audit) mirrored(ctx context.Context) (namespaces []string, err error) {
	known, err := a.debts.namespacesOf(ctx, a.link.Target.Name)
	for f := range a.feeds {
		known = append(known, f.namespace)
	}
	for _, namespace := range union(known, a.input.Traits.Namespaces) {
		if err != nil || !a.covers(namespace) || !a.input.Watches(namespace) || !reaches(a.routes.input, namespace, a.link.Target) {
			continue
		}
		passes := true
		if a.routes.input.Reads()&pipelines.ReadsOp != 0 {
			var yields []yield
			yields, err = a.rehearse(ctx, []record.Record{{Op: record.Delete, Namespace: namespace, Key: record.StringKey("")}})
			passes = err == nil && yields[0].decided && len(yields[0].held) == 0
		}
		if passes {
			namespaces = append(namespaces, namespace)
		} else {
			a.report.note("a condition may hold back the deletes of %s, so documents that have gone from it were not looked for", namespace)
		}
	}
	return namespaces, err
}

func reaches(in *config.Input, namespace string, t *config.Target) bool {
	return slices.ContainsFunc(in.RoutesOf(namespace), func(r config.Route) bool { return slices.Contains(r.Targets, t) })
}

func (a *audit) findRemembered(ctx context.Context, namespace string) error {
	return state.EachPage(ctx, a.store, placesPrefix(a.input.Name, a.link.Target.Name, namespace), func(entries state.Changes) error {
		rounds, err := marks(ctx, a.sheet, inSource, entries, func(entry *state.Change) fingerprint { return printOfPlaces(entry.Key) })
		var prints []fingerprint
		var leftovers []finding
		for i := 0; i < len(entries) && err == nil; i++ {
			var places []place
			places, err = parsePlaces(entries[i].Value)
			for _, p := range places {
				if prints = append(prints, a.printOfAddress(namespace, &p.Address)); rounds[i] < 0 {
					leftovers = append(leftovers, finding{Kind: extra, Namespace: namespace, Address: p.Address, Key: p.key, Places: entries[i].Key})
				}
			}
		}
		return errors.Join(err, a.sheet.mark(ctx, remembered, 0, prints), a.file(ctx, leftovers))
	})
}

// tellsOurs reports whether a list of a target's documents can show that some are the input's.
func tellsOurs(l *config.Link) bool {
	traits := l.Target.Traits
	return traits.Scans && (traits.Versioned || l.Target.Options.Exclusive) && !l.Shared() && !l.Target.Address.Steered
}

// lists reports whether audits list a link's containers, for which they must know the whole source. Of several shards
// the first does, where it can do the others no harm: it must learn what they write meanwhile, a version must guard
// each removal, and no address may be known to them alone.
func (s *source) lists(l *config.Link) bool {
	shard := s.part.shard()
	return shard == nil || shard.Index == 0 && s.input.Traits.Follows && l.Target.Traits.Versioned && !l.Remembers
}

func (a *audit) findIn(ctx context.Context, container string, namespaces []string) error {
	t := a.link.Target
	if !a.lists(a.link) && a.part.shard().Index == 0 {
		a.report.note("input %s has shards, so only remembered addresses can show extra documents", a.input.Name)
	}
	if !t.Traits.Scans || !a.lists(a.link) || a.prunes && !tellsOurs(a.link) {
		return nil
	}
	ownerOf, err := a.ownership(ctx, container, namespaces)
	if ownerOf == nil {
		a.report.note("%s is not fed by one namespace alone, so only remembered addresses can show extra documents there", container)
		return err
	}
	anothers, err := a.isAnothers(ctx, container, namespaces)
	if err != nil {
		return err
	}
	matched, leftover := 0, finding{}
	err = persist(ctx, func() error {
		matched = 0
		return a.outlet.supervisor.Scan(ctx, container, func(page []record.Record) error {
			for part := range slices.Chunk(page, a.pace.Burst()) {
				if err := a.pace.WaitN(ctx, len(part)); err != nil {
					return err
				}
			}
			unknown, err := unmarked(ctx, a.sheet, inSource, page, a.printOfListed)
			if matched += len(page) - len(unknown); err == nil {
				unknown, err = unmarked(ctx, a.sheet, remembered, unknown, a.printOfListed)
			}
			var findings []finding
			for _, r := range unknown {
				f := finding{Kind: extra, Namespace: ownerOf(r.ID), Address: r.Address, Key: r.Key, Version: r.Version}
				if f.Namespace == "" || r.Version < leastSourceVersion && !t.Options.Exclusive || anothers && !a.prunes {
					f.Kind = foreign
				} else {
					leftover = f
				}
				if f.Kind == extra || !a.prunes {
					findings = append(findings, f)
				}
			}
			return errors.Join(err, a.file(ctx, findings))
		})
	})
	if err != nil || leftover.Kind == "" {
		return err
	}
	if anothers {
		a.anothers = append(a.anothers, container)
	}
	return a.doubtIDs(ctx, &leftover, namespaces, matched)
}

// doubtIDs notes a leftover's container as illegible if its leftovers may be documents of the source under other ids:
// if none was matched under the id that it was sent with, or some were not and the target says that it alters them.
func (a *audit) doubtIDs(ctx context.Context, leftover *finding, namespaces []string, matched int) error {
	sent := 0
	for _, namespace := range namespaces {
		sent += a.feeds[feed{namespace: namespace, container: leftover.Container}]
	}
	if matched >= sent {
		return nil
	}
	doubted := matched == 0 && !a.lacking[leftover.Container]
	if !doubted && a.link.Target.Traits.Compares {
		response, err := a.askToCompare(ctx, []record.Record{leftover.removal()})
		if err != nil {
			return err
		}
		doubted = len(response.Caveats) > 0
	}
	if doubted {
		a.illegible = append(a.illegible, leftover.Container)
		a.report.note("%s lacks documents under the ids that they were sent with, as when an ingest pipeline changes ids, so none there counts as extra", leftover.Container)
	}
	return nil
}

// printOfListed leaves out a routing that is not director's own, such as that of an alias.
func (a *audit) printOfListed(r *record.Record) fingerprint {
	at := r.Address
	if a.link.Target.Address.Routing == nil {
		at.Routing = nil
	}
	return a.printOfAddress("", &at)
}

// ownership returns what tells an id's namespace, which is empty for another's id. It is nil if ids cannot tell.
func (a *audit) ownership(ctx context.Context, container string, namespaces []string) (func(id []byte) string, error) {
	t, tests := a.link.Target, map[string]func([]byte) bool{}
	for _, namespace := range namespaces {
		pattern := t.Address.Pattern(a.input.Name, namespace)
		rival := func(l *config.Link) bool {
			return l != a.link && config.SameDeployment(l.Target.Traits.Servers, t.Traits.Servers) && l.Target.Address.Pattern(a.input.Name, namespace) == pattern
		}
		here, err1 := a.claims.near(ctx, t, container)
		byPattern, err2 := a.claims.near(ctx, t, t.Address.Clean(pattern))
		all := slices.Concat(here, byPattern)
		for _, other := range namespaces {
			if !slices.ContainsFunc(all, func(c claim) bool { return c.Namespace == other }) {
				all = append(all, claim{Namespace: other})
			}
		}
		tests[namespace] = ownership(all, t, a.input.Name, namespace)
		if err := errors.Join(err1, err2); err != nil || tests[namespace] == nil || a.link.Shared() || t.Address.Steered || slices.ContainsFunc(a.routes.links, rival) {
			return nil, err
		}
	}
	return func(id []byte) string {
		for namespace, owns := range tests {
			if owns(id) {
				return namespace
			}
		}
		return ""
	}, nil
}
