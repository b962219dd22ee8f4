package flow

import (
	"bytes"
	"context"
	"slices"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/plugins/record"
)

// leastSourceVersion is above any count of writes, and below any version made from a clock.
const leastSourceVersion = 1 << 48

// sweep carries out a drop by scanning its container and deleting the documents that are ours.
func (l *ledger) sweep(ctx context.Context, s *shipment) error {
	drop, o := s.records[0], l.outlets[s.link.Target.Name]
	if o.target.Options.Debug.DontSendLogs {
		return nil
	}
	log := o.log.With("namespace", drop.Namespace, "container", drop.Container)
	all, err := l.claims.near(ctx, o.target, drop.Container)
	if err != nil {
		return err
	}
	owns := ownership(all, o.target, s.batch.input, drop.Namespace)
	if owns == nil {
		log.Warn("a namespace was dropped, but others have fed its container too, so its documents were left there")
		return nil
	}
	share, err := drop.Share()
	if err != nil {
		return err
	}
	if share != nil {
		if owns = narrow(owns, share, s, prefixOf(all, drop.Namespace)); owns == nil {
			log.Warn("part of a namespace was dropped, but the target's ids do not show their keys, so its documents were left there; use {$key} once in the id")
			return nil
		}
	}
	if err := o.barrier(ctx); err != nil {
		return err
	}
	return o.health.retry(ctx, sweeping, func() error {
		removed, left := 0, 0
		err := o.supervisor.Scan(ctx, drop.Container, func(page []record.Record) error {
			var removals []record.Record
			for _, found := range page {
				switch {
				case found.Version > drop.Version || !owns(found.ID): // written since, or for another namespace
				case found.Version < leastSourceVersion && !o.target.Options.Exclusive:
					left++
				default:
					r := removalOf(&drop)
					r.Key, r.Address = found.Key, found.Address
					removals = append(removals, r)
				}
			}
			removed += len(removals)
			return l.send(ctx, newProcessedBatch(ctx, s.batch.input, s.link, removals))
		})
		if err == nil && share != nil {
			log.Info("documents that part of a namespace no longer holds are being removed", "removed", removed, "left_as_not_ours", left)
		} else if err == nil {
			log.Info("a namespace was dropped, and its documents are being removed", "removed", removed, "left_as_not_ours", left)
		}
		return err
	})
}

// ownership returns the test of whether an id in a container belongs to a namespace, or nil if ids cannot tell.
// One that starts as the target's template has never spelled it is another config's or another tool's.
func ownership(all []claim, t *config.Target, input, namespace string) func(id []byte) bool {
	owns := ownershipAmong(all, namespace)
	if owns == nil || t.Options.Exclusive {
		return owns
	}
	leads := []string{t.Address.IDLead(input, namespace)}
	for _, c := range all {
		if c.Namespace == namespace {
			leads = union(leads, c.IDLeads)
		}
	}
	return func(id []byte) bool {
		return owns(id) && slices.ContainsFunc(leads, func(lead string) bool { return bytes.HasPrefix(id, []byte(lead)) })
	}
}

// ownershipAmong tells a namespace's ids from those of the others that have claimed the container.
func ownershipAmong(all []claim, namespace string) func(id []byte) bool {
	ours := prefixOf(all, namespace)
	var others [][]byte
	for _, c := range all {
		if c.Shared && c.Namespace == namespace {
			return nil
		}
		if c.Namespace != namespace {
			others = append(others, []byte(c.IDPrefix))
		}
	}
	if len(ours) > 0 {
		return func(id []byte) bool { return bytes.HasPrefix(id, ours) }
	}
	if slices.ContainsFunc(others, func(prefix []byte) bool { return len(prefix) == 0 }) {
		return nil
	}
	return func(id []byte) bool {
		return !slices.ContainsFunc(others, func(prefix []byte) bool { return bytes.HasPrefix(id, prefix) })
	}
}

// prefixOf returns what a namespace's ids start with in a container, to keep them apart from another's.
func prefixOf(all []claim, namespace string) (prefix []byte) {
	for _, c := range all {
		if c.Namespace == namespace {
			prefix = []byte(c.IDPrefix)
		}
	}
	return prefix
}

// narrow limits a test of ownership to the keys that a share removes. It finds where a key stands in an id by
// spelling the id of a marker, and returns nil if that does not show.
func narrow(owns func(id []byte) bool, share *record.Share, drop *shipment, prefix []byte) func(id []byte) bool {
	const marker = "\x00key\x00"
	template := drop.link.Target.Address.ID
	if template == nil {
		return nil
	}
	it := pipelines.NewWorkspace(drop.batch.input).Begin(&record.Record{Op: record.Delete, Namespace: drop.records[0].Namespace, Key: record.StringKey(marker)})
	spelled, err := template.Append(prefix, it)
	around := bytes.Split(spelled, []byte(marker))
	if err != nil || len(around) != 2 {
		return nil
	}
	return func(id []byte) bool {
		key, starts := bytes.CutPrefix(id, around[0])
		key, ends := bytes.CutSuffix(key, around[1])
		return starts && ends && owns(id) && share.Removes(key)
	}
}
