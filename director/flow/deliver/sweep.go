package deliver

import (
	"bytes"
	"context"

	"github.com/datastream-director/datastream/director/flow/address"
	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/plugins/record"
)

// sweep carries out a drop by scanning its container and deleting the documents that are ours.
func (l *Ledger) sweep(ctx context.Context, s *batch.Shipment) error {
	drop, o := s.Records[0], l.targets[s.Link.Target.Name]
	if o.Config.Options.Debug.DontSendLogs {
		return nil
	}
	log := o.Log.With("namespace", drop.Namespace, "container", drop.Container)
	all, err := l.Claims.Near(ctx, o.Config, drop.Container)
	if err != nil {
		return err
	}
	owns := address.Ownership(all, o.Config, s.Batch.Input, drop.Namespace)
	if owns == nil {
		log.Warn("a namespace was dropped, but others have fed its container too, so its documents were left there")
		return nil
	}
	share, err := drop.Share()
	if err != nil {
		return err
	}
	if share != nil {
		if owns = narrow(owns, share, s, address.PrefixOf(all, drop.Namespace)); owns == nil {
			log.Warn("part of a namespace was dropped, but the target's ids do not show their keys, so its documents were left there; use {$key} once in the id")
			return nil
		}
	}
	if err := o.barrier(ctx); err != nil {
		return err
	}
	return o.Health.Retry(ctx, monitor.Sweeping, func() error {
		removed, left := 0, 0
		err := o.Supervisor.Scan(ctx, drop.Container, func(page []record.Record) error {
			var removals []record.Record
			for _, found := range page {
				switch {
				case found.Version > drop.Version || !owns(found.ID): // written since, or for another namespace
				case found.Version < address.LeastSourceVersion && !o.Config.Options.Exclusive:
					left++
				default:
					r := batch.RemovalOf(&drop)
					r.Key, r.Address = found.Key, found.Address
					removals = append(removals, r)
				}
			}
			removed += len(removals)
			return l.Send(ctx, batch.NewProcessed(ctx, s.Batch.Input, s.Link, removals))
		})
		if err == nil && share != nil {
			log.Info("documents that part of a namespace no longer holds are being removed", "removed", removed, "left_as_not_ours", left)
		} else if err == nil {
			log.Info("a namespace was dropped, and its documents are being removed", "removed", removed, "left_as_not_ours", left)
		}
		return err
	})
}

// narrow limits a test of ownership to the keys that a share removes. It finds where a key stands in an id by
// spelling the id of a marker, and returns nil if that does not show.
func narrow(owns func(id []byte) bool, share *record.Share, drop *batch.Shipment, prefix []byte) func(id []byte) bool {
	const marker = "\x00key\x00"
	template := drop.Link.Target.Address.ID
	if template == nil {
		return nil
	}
	it := pipelines.NewWorkspace(drop.Batch.Input).Begin(&record.Record{Op: record.Delete, Namespace: drop.Records[0].Namespace, Key: record.StringKey(marker)})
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
