package verify

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/copies"
	"github.com/datastream-director/datastream/director/flow/deliver"
	"github.com/datastream-director/datastream/director/flow/read"
	"github.com/datastream-director/datastream/director/flow/route"
	"github.com/datastream-director/datastream/director/flow/task"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/wait"
)

// audit holds what one input has written to one target against the source.
//
// A second process of the input reads the whole source, and what the routes make of it is compared with the target.
// What the target holds beyond that is left over. Under live writes both are only suspicions, so each is looked at
// again. It stands if no change to its document was on its way meanwhile, which that process learns by reading on
// from the stored positions. So an audit never waits for the flow, however far behind that is.
type audit struct {
	*read.Input
	Request
	routes   *route.Plan
	link     *config.Link
	target   *deliver.Target
	coverage *copies.Coverage
	reader   *host.Supervisor
	sheet    worksheet
	pace     *rate.Limiter
	seed     uint64

	// prunes says that only leftovers are of interest, and namespaces, if set, only in those.
	prunes     bool
	namespaces []string
	// forced and stranger are as in the pruning that it carries out.
	forced, stranger bool
	// since is where the snapshot has come to in the source's changes.
	since cursor
	// round counts the times that the findings have been looked at again.
	round byte
	// drops are the changes on their way that concern more than one document.
	drops []record.Record
	// joins says that documents can change because others do.
	joins bool
	// alteredIDs are the containers whose ids are not those that were sent.
	alteredIDs []string
	// foreignContainers are those with leftovers that seem to be from another source.
	foreignContainers []string
	// settled forgets the prior samples once a pruning has succeeded, since their documents may go in time.
	settled state.Changes

	mu     sync.Mutex
	report Report
	// documents counts those of the source, and addresses what the routes make of them. Feeds has where that goes,
	// and how many documents are to be there.
	documents, addresses int64
	feeds                map[copies.Feed]int
	// lacking has the containers in which a document is missing.
	lacking map[string]bool
}

// withAudit lends work an audit of a target.
func withAudit(ctx context.Context, s *read.Input, target string, v Request, work func(*audit) error) (err error) {
	a := &audit{Input: s, Request: v, routes: s.Plan(), target: s.Targets[target], seed: rand.Uint64(), pace: rate.NewLimiter(rate.Inf, math.MaxInt)}
	a.feeds, a.lacking = map[copies.Feed]int{}, map[string]bool{}
	if a.link = a.routes.LinkTo(target); v.Rate > 0 {
		a.pace = rate.NewLimiter(rate.Limit(v.Rate), v.Rate)
	}
	if a.coverage, err = copies.LoadCoverage(ctx, s.Store, s.Config.Name); err != nil {
		return err
	}
	if a.sheet.Store, err = state.OpenScratch(s.Log); err != nil {
		return err
	}
	defer a.sheet.Close()
	a.reader, a.since = host.Supervise(s.Config.Spec, quiet(s.Log)), cursor{snapshot: true, positions: map[string][]byte{}}
	defer a.reader.Close()
	defer s.WatchResends(target, func(ctx context.Context, records []record.Record) error {
		return a.sheet.mark(ctx, resent, 0, a.appendPrints(nil, records))
	})()
	return work(a)
}

func (a *audit) verify(ctx context.Context) error {
	err := a.demandCopied(ctx)
	if err == nil {
		err = a.survey(ctx)
	}
	if err == nil {
		err = a.recheck(ctx)
	}
	if err == nil {
		err = a.count(ctx)
	}
	if err != nil || !a.Repair {
		return err
	}
	if err = a.repair(ctx); err == nil {
		err = a.recheck(ctx)
	}
	if err != nil {
		return err
	}
	a.report.Left, err = a.remaining(ctx)
	if a.report.Repaired = max(a.report.Total()-a.report.Drift(), 0); a.report.Repaired > 0 && a.link.Target.Queued() {
		a.report.Note("the repairs wait in the target's queue, and arrive with it")
	}
	return err
}

// demandCopied fails if a copy is under way or due, as the first one is until the input's first read has begun.
func (a *audit) demandCopied(ctx context.Context) error {
	stored, err1 := read.StoredPositions(ctx, a.Store, a.Config.Name)
	debts, err2 := a.Prunings.Load(ctx)
	name, unread := a.link.Target.Name, a.IsFollowing() && len(stored) == 0 && a.coverage.Servers == nil
	if err := errors.Join(err1, err2); err != nil || !unread && !debts[name].Copying && !slices.Contains(a.coverage.Awaiting, name) {
		return err
	}
	return ErrCopying
}

// survey makes the first findings.
func (a *audit) survey(ctx context.Context) error {
	if err := a.readSnapshot(ctx); err != nil {
		return err
	}
	switch traits := a.link.Target.Traits; {
	case !a.IsWhole():
		a.report.Note("a sample cannot show extra documents")
		return nil
	case traits.IgnoreDeletes || traits.IgnoreDrops:
		a.report.Note("it ignores deletes or drops, so documents that have gone from the source were not looked for")
		return nil
	}
	return a.findLeftovers(ctx)
}

func (a *audit) readSnapshot(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(a.link.Target.Options.Concurrency, 2) + 1)
	group.Go(func() error {
		whole := false
		err := a.read(ctx, &a.since, func(message *pb.ReadResponse, records []record.Record) error {
			whole = whole || message.RoundDone
			for part := range slices.Chunk(a.choose(records), min(a.link.Target.Options.BatchSize, a.pace.Burst())) {
				group.Go(func() error { return a.examine(ctx, part) })
				if err := a.pace.WaitN(ctx, len(part)); err != nil {
					return err
				}
			}
			return nil
		})
		if err == nil && !whole {
			err = fmt.Errorf("input %s ended before it had read every document", a.Config.Name)
		}
		return err
	})
	return group.Wait()
}

// choose returns the documents among the records that are to be looked at, as copies.
func (a *audit) choose(records []record.Record) []record.Record {
	chosen := records[:0]
	for _, r := range records {
		if r.Op.HasBody() && a.covers(r.Namespace) && (a.IsWhole() || a.samples(r.Key)) {
			r.Op = record.Copy
			chosen = append(chosen, r)
		}
	}
	return chosen
}

func (a *audit) covers(namespace string) bool {
	return a.namespaces == nil || slices.Contains(a.namespaces, namespace)
}

// recheck starts a new round, with the findings that still hold and the changes that may explain them.
func (a *audit) recheck(ctx context.Context) error {
	earlier := a.round
	a.round++
	if none, err := a.sheet.hasNoFindings(ctx, earlier); none || err != nil {
		return err
	}
	if err := a.catchUp(ctx, &a.since, earlier); err != nil {
		return err
	}
	if err := a.settleJoins(ctx); err != nil {
		return err
	}
	// Whatever is before these positions is in the target by now, or in the store.
	stored, err := read.StoredPositions(ctx, a.Store, a.Config.Name)
	if err == nil {
		err = a.touchUndelivered(ctx)
	}
	if err == nil {
		err = a.sheet.findings(ctx, earlier, min(lookupPage, a.pace.Burst()), func(page []finding) error { return a.lookAgain(ctx, page) })
	}
	if err != nil || !a.IsFollowing() || len(stored) == 0 {
		return err
	}
	// An input may pass over an update whose document is gone by then, and the delete comes only in the next read.
	pending := &cursor{positions: stored}
	return errors.Join(a.catchUp(ctx, pending, a.round), a.catchUp(ctx, pending, a.round))
}

const lookupPage = 1000

func (a *audit) lookAgain(ctx context.Context, page []finding) error {
	if err := a.pace.WaitN(ctx, len(page)); err != nil {
		return err
	}
	if documents := documentsOf(page); documents != nil {
		err := persist(ctx, func() error {
			return a.LookUp(ctx, documents, func(records []record.Record) error { return a.examine(ctx, records) })
		})
		if err != nil {
			return err
		}
	}
	leftovers := slices.DeleteFunc(page, func(f finding) bool { return f.Source != nil })
	removals := make([]record.Record, len(leftovers))
	for i := range leftovers {
		removals[i] = leftovers[i].removal()
	}
	differences, err := a.compare(ctx, removals)
	var there []finding
	for _, d := range differences {
		there = append(there, leftovers[d.Index])
	}
	return errors.Join(err, a.file(ctx, there))
}

// count puts the findings into the report.
func (a *audit) count(ctx context.Context) error {
	lettered := 0
	err := a.standing(ctx, lookupPage, func(standing, pending []finding) error {
		for _, f := range pending {
			a.report.Pending += f.Kind.counted().Total()
		}
		for _, f := range standing {
			switch a.report.include(f.Kind.counted()); {
			case f.Kind == unremembered:
				continue
			case f.Kind == foreign:
				a.report.Foreign++
			case f.Source != nil && a.Letters.Concerns(a.Config.Name, f.Namespace, f.Source):
				lettered++
			}
			a.report.show(Example{Kind: string(f.Kind), Container: f.Container, ID: pb.Text(string(f.ID)), Fields: f.Fields})
		}
		return nil
	})
	if a.report.Left = a.report.Differences; lettered > 0 {
		a.report.Note("%d of the differences have dead letters, which say why; see director dead-letters list", lettered)
	}
	if a.report.Drift() > 0 && !a.IsFollowing() {
		a.report.Note("input %s is not following its source now, so what has changed since it last read counts as a difference", a.Config.Name)
	}
	return err
}

func (a *audit) remaining(ctx context.Context) (left Differences, err error) {
	err = a.standing(ctx, lookupPage, func(standing, _ []finding) error {
		for _, f := range standing {
			left.include(f.Kind.counted())
		}
		return nil
	})
	return left, err
}

// standing visits this round's findings in pages, apart from those that a change explains.
func (a *audit) standing(ctx context.Context, size int, visit func(standing, pending []finding) error) error {
	return a.sheet.findings(ctx, a.round, size, func(page []finding) error {
		standing, pending, err := a.sift(ctx, page)
		if err != nil {
			return err
		}
		return visit(standing, pending)
	})
}

// persist gets over a short failure. An audit can be started again, so it does not wait for an outage to end.
func persist(ctx context.Context, attempt func() error) error {
	const attempts = 8
	for pause, left := task.NewBackoff(), attempts-1; ; left-- {
		if err := attempt(); err == nil || left == 0 || errors.Is(err, host.ErrFatal) || wait.For(ctx, pause.NextBackOff()) != nil {
			return err
		}
	}
}
