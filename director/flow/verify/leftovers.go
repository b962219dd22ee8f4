package verify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/address"
	"github.com/datastream-director/datastream/director/flow/copies"
	"github.com/datastream-director/datastream/director/flow/sorted"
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
		if container := copies.FixedContainer(a.Config, a.link.Target, namespace); container != "" {
			owners[container] = append(owners[container], namespace)
		}
	}
	for f := range a.feeds {
		if _, ok := slices.BinarySearch(namespaces, f.Namespace); ok {
			owners[f.Container] = append(owners[f.Container], f.Namespace)
		}
	}
	for _, container := range slices.Sorted(maps.Keys(owners)) {
		if err := a.findIn(ctx, container, sorted.Union(owners[container], nil)); err != nil {
			return fmt.Errorf("list %s: %w", container, err)
		}
	}
	return nil
}

// mirrored returns, in order, the namespaces whose deletes reach the target. One may have no document left.
func (a *audit) mirrored(ctx context.Context) (namespaces []string, err error) {
	known, err := a.Prunings.NamespacesOf(ctx, a.link.Target.Name)
	for f := range a.feeds {
		known = append(known, f.Namespace)
	}
	for _, namespace := range sorted.Union(known, a.Config.Traits.Namespaces) {
		if err != nil || !a.covers(namespace) || !a.Config.Watches(namespace) || !copies.Reaches(a.routes.Input, namespace, a.link.Target) {
			continue
		}
		passes := true
		if a.routes.Input.Reads()&pipelines.ReadsOp != 0 {
			var yields []yield
			yields, err = a.rehearse(ctx, []record.Record{{Op: record.Delete, Namespace: namespace, Key: record.StringKey("")}})
			passes = err == nil && yields[0].decided && len(yields[0].held) == 0
		}
		if passes {
			namespaces = append(namespaces, namespace)
		} else {
			a.report.Note("a condition may hold back the deletes of %s, so documents that have gone from it were not looked for", namespace)
		}
	}
	return namespaces, err
}

func (a *audit) findRemembered(ctx context.Context, namespace string) error {
	return state.EachPage(ctx, a.Store, address.PlacesPrefix(a.Config.Name, a.link.Target.Name, namespace), func(entries state.Changes) error {
		rounds, err := marks(ctx, a.sheet, inSource, entries, func(entry *state.Change) fingerprint { return printOfPlaces(entry.Key) })
		var prints []fingerprint
		var leftovers []finding
		for i := 0; i < len(entries) && err == nil; i++ {
			var places []address.Place
			places, err = address.ParsePlaces(entries[i].Value)
			for _, p := range places {
				if prints = append(prints, a.printOfAddress(namespace, &p.Address)); rounds[i] < 0 {
					leftovers = append(leftovers, finding{Kind: extra, Namespace: namespace, Address: p.Address, Key: p.Key, Places: entries[i].Key})
				}
			}
		}
		return errors.Join(err, a.sheet.mark(ctx, remembered, 0, prints), a.file(ctx, leftovers))
	})
}

func (a *audit) findIn(ctx context.Context, container string, namespaces []string) error {
	t := a.link.Target
	if !a.Lists(a.link) && a.Scope.InputShard().Index == 0 {
		a.report.Note("input %s has shards, so only remembered addresses can show extra documents", a.Config.Name)
	}
	if !t.Traits.Scans || !a.Lists(a.link) || a.prunes && !copies.TellsOurs(a.link) {
		return nil
	}
	ownerOf, err := a.ownership(ctx, container, namespaces)
	if ownerOf == nil {
		a.report.Note("%s is not fed by one namespace alone, so only remembered addresses can show extra documents there", container)
		return err
	}
	allForeign, err := a.isForeign(ctx, container, namespaces)
	if err != nil {
		return err
	}
	matched, leftover := 0, finding{}
	err = persist(ctx, func() error {
		matched = 0
		return a.target.Supervisor.Scan(ctx, container, func(page []record.Record) error {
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
				if f.Namespace == "" || r.Version < address.LeastSourceVersion && !t.Options.Exclusive || allForeign && !a.prunes {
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
	if allForeign {
		a.foreignContainers = append(a.foreignContainers, container)
	}
	return a.checkIDs(ctx, &leftover, namespaces, matched)
}

// checkIDs notes a leftover's container among alteredIDs if its leftovers may be documents of the source under other ids:
// if none was matched under the id that it was sent with, or some were not and the target says that it alters them.
func (a *audit) checkIDs(ctx context.Context, leftover *finding, namespaces []string, matched int) error {
	sent := 0
	for _, namespace := range namespaces {
		sent += a.feeds[copies.Feed{Namespace: namespace, Container: leftover.Container}]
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
		a.alteredIDs = append(a.alteredIDs, leftover.Container)
		a.report.Note("%s lacks documents under the ids that they were sent with, as when an ingest pipeline changes ids, so none there counts as extra", leftover.Container)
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
		pattern := t.Address.Pattern(a.Config.Name, namespace)
		rival := func(l *config.Link) bool {
			return l != a.link && config.SameDeployment(l.Target.Traits.Servers, t.Traits.Servers) && l.Target.Address.Pattern(a.Config.Name, namespace) == pattern
		}
		here, err1 := a.Claims.Near(ctx, t, container)
		byPattern, err2 := a.Claims.Near(ctx, t, t.Address.Clean(pattern))
		all := slices.Concat(here, byPattern)
		for _, other := range namespaces {
			if !slices.ContainsFunc(all, func(c address.Claim) bool { return c.Namespace == other }) {
				all = append(all, address.Claim{Namespace: other})
			}
		}
		tests[namespace] = address.Ownership(all, t, a.Config.Name, namespace)
		if err := errors.Join(err1, err2); err != nil || tests[namespace] == nil || a.link.Shared() || t.Address.Steered || slices.ContainsFunc(a.routes.Links, rival) {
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
