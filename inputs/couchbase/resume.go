package couchbase

import (
	"context"
	"encoding/json"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
)

// resume compares the stored positions with the bucket and the settings, and opens the streams.
func (r *reader) resume(ctx context.Context) error {
	if err := r.restore(); err != nil {
		return err
	}
	current, err := r.bucket.manifest(ctx, r.watch.Manifest.UID)
	if err != nil {
		return err
	}
	surveys, err := r.surveyAll(ctx)
	if err != nil {
		return err
	}
	r.planCopy(current)
	for i, vb := range r.vbuckets {
		r.assess(vb, surveys[i])
	}
	if err := r.adopt(current); err != nil {
		return err
	}
	if len(r.namespaces) == 0 {
		r.log.Warn("collections matches no collection yet; check its spelling, in which case counts")
	}
	for i, vb := range r.vbuckets {
		r.open(ctx, vb, surveys[i])
	}
	return nil
}

// restore takes up the stored positions. Those from another bucket are dropped if the user has asked for a copy.
func (r *reader) restore() error {
	if stored := r.start.Positions[watchKey]; stored != nil {
		if err := json.Unmarshal(stored, &r.watch); err != nil {
			return errForeign(watchKey, err)
		}
		if r.watch.Bucket == r.bucket.uuid {
			return r.restoreVBuckets()
		}
		if !r.start.CopyForced || r.start.CopyRound == r.watch.Round {
			return sdk.Fatalf("bucket %s is not the one that the stored position is from: it was recreated, or hosts lead elsewhere; restore the settings, or run director resync to make the targets equal to this one", r.Bucket)
		}
	}
	r.watch, r.pristine = watch{Bucket: r.bucket.uuid, Selection: r.selection, Round: r.start.CopyRound}, true
	if err := r.restoreVBuckets(); err != nil {
		return err
	}
	demanded := r.start.CopyForced || r.start.Snapshot
	if r.backup != nil && !demanded {
		return r.takeOver()
	}
	r.copyBegins = r.StartAt != "now" || demanded
	return nil
}

func (r *reader) restoreVBuckets() error {
	group := r.Group
	if r.start.Snapshot {
		group = Group{MemberNumber: 1, TotalMembers: 1}
	}
	first, end := group.shard(r.start.Shard, r.bucket.vbuckets)
	if first == end {
		return sdk.Fatalf("the bucket has %d vbuckets, which leaves none for this reader; lower total_members or shards", r.bucket.vbuckets)
	}
	for id := range r.bucket.vbuckets {
		key := checkpointKey(id)
		stored := r.start.Positions[key]
		if id < first || id >= end {
			if stored != nil { // another member moves on from here
				r.out.positions[key] = nil
			}
			continue
		}
		vb := &vbucket{id: uint16(id), key: key}
		if err := vb.decode(key, stored); err != nil {
			return err
		}
		r.version = max(r.version, vb.Base+int64(max(vb.Seqno, vb.Sent)))
		r.vbuckets = append(r.vbuckets, vb)
	}
	return nil
}

func (r *reader) surveyAll(ctx context.Context) ([]survey, error) {
	surveys := make([]survey, len(r.vbuckets))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(requestsAtOnce)
	for i, vb := range r.vbuckets {
		group.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				surveys[i], err = r.bucket.survey(ctx, vb.id)
			}
			return err
		})
	}
	return surveys, group.Wait()
}

// assess decides how a vbucket starts. Its targets may be ahead of its checkpoint by whatever was in flight when the
// last read ended, and the server can tell of no loss among changes that the checkpoint does not cover.
func (r *reader) assess(vb *vbucket, s survey) {
	vb.goal, vb.expected = s.high, s.uuid
	switch {
	case r.pristine:
		r.rewind(vb, s.uuid)
		if !r.copyBegins {
			vb.Seqno, vb.SnapStart, vb.SnapEnd = s.high, s.high, s.high
		}
	case vb.Repairing, vb.UUID != s.uuid, vb.Seqno == 0 && s.high > 0 && !r.start.Aside:
		r.distrust(vb)
	default:
		vb.reach = s.high
	}
}

// copyPlan says who gets the changes that are read a second time.
type copyPlan struct {
	Number uint64 `json:"number"`
	// Requested says that some targets await a copy.
	Requested bool `json:"requested,omitempty"`
	// Added lists the namespaces that are new to the selection, and go to every target.
	Added []string `json:"added,omitempty"`
}

// planCopy starts a copy if one is due. It takes over what is left of the last.
func (r *reader) planCopy(current manifest) {
	plan, copies := &r.watch.PlannedCopy, r.StartAt != "now"
	due := r.watch.Round != r.start.CopyRound && (copies || r.start.CopyForced)
	plan.Requested = plan.Requested || due
	for _, name := range current.Collections {
		if copies && r.selection.matches(name) && !r.watch.Selection.matches(name) {
			plan.Added, due = append(plan.Added, r.namespaceOf(name)), true
		}
	}
	if due {
		plan.Number, r.copyBegins = plan.Number+1, true
	}
	r.watch.Round, r.watch.Selection = r.start.CopyRound, r.selection
}

// audience returns where a namespace's changes go when they are read a second time, or nil for nowhere.
func (r *reader) audience(namespace string) *[]record.Record {
	switch plan, only := &r.watch.PlannedCopy, r.start.CopyNamespaces; {
	case slices.Contains(plan.Added, namespace):
		return &r.out.records
	case plan.Requested && (len(only) == 0 || slices.Contains(only, namespace)):
		return &r.out.requested
	}
	return nil
}
