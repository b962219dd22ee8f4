package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Changes names what Apply did, as in "target search".
type Changes struct {
	Started   []string `json:"started,omitempty"`
	Restarted []string `json:"restarted,omitempty"`
	Stopped   []string `json:"stopped,omitempty"`
}

// Apply makes the engine run a config, and restarts only the plugins whose settings have changed. If something
// was running, each new process must pass its check first, or else nothing changes.
func (e *Engine) Apply(ctx context.Context, cfg *config.Config) (Changes, error) {
	e.changing.Lock()
	defer e.changing.Unlock()
	return e.apply(ctx, cfg, e.Started())
}

// apply takes nil for the last config again.
func (e *Engine) apply(ctx context.Context, declared *config.Config, check bool) (Changes, error) {
	declared = cmp.Or(declared, e.rebuilds.declared)
	if err := e.makeWhole(ctx, declared); err != nil {
		return Changes{}, err
	}
	old, cfg := e.running.Load(), e.rebuilds.withSuccessors(declared)
	fresh := e.supervise(old, cfg)
	if check {
		if err := checkAll(ctx, fresh); err != nil {
			for _, supervisor := range fresh {
				supervisor.Close()
			}
			return Changes{}, err
		}
	}
	next := &topology{config: cfg, sources: map[string]*source{}, outlets: map[string]*outlet{}, processors: map[string]*processor{}}
	unneeded := maps.Clone(old.processors)
	for _, c := range cfg.Processors() {
		if fresh[c] == nil {
			next.processors[c.Fingerprint] = old.processors[c.Fingerprint]
			delete(unneeded, c.Fingerprint)
		}
	}
	leaving := maps.Clone(old.outlets)
	for _, t := range cfg.Targets {
		if fresh[&t.Component] == nil {
			next.outlets[t.Name] = old.outlets[t.Name]
			delete(leaving, t.Name)
		}
	}
	pausing, retired := maps.Clone(old.sources), maps.Clone(old.sources)
	for _, in := range cfg.Inputs {
		if fresh[&in.Component] == nil {
			if delete(retired, in.Name); old.sources[in.Name].canContinue(in, next) {
				next.sources[in.Name] = old.sources[in.Name]
				delete(pausing, in.Name)
			}
		}
	}
	e.letters.setLimit(cfg.DeadLetterLimit)
	e.drain(ctx, pausing, leaving)
	inParallel(retired, func(s *source) { s.supervisor.Close() })
	inParallel(unneeded, (*processor).close)
	e.start(old, next, fresh)
	e.warnOfOrphanedQueues(old, next)
	if e.rebuilds.declared = declared; e.idle == nil { // in standby only a request starts that work
		e.driveRebuilds()
	}
	return changesBetween(old.config, next.config, fresh), nil
}

// supervise returns supervisors for the components that need a new process.
func (e *Engine) supervise(old *topology, cfg *config.Config) map[*config.Component]*host.Supervisor {
	fresh := map[*config.Component]*host.Supervisor{}
	for _, in := range cfg.Inputs {
		if s := old.sources[in.Name]; s == nil || s.input.Fingerprint != in.Fingerprint {
			fresh[&in.Component] = host.Supervise(in.Spec, e.logOf(&in.Component, false))
		}
	}
	for _, t := range cfg.Targets {
		if o := old.outlets[t.Name]; o == nil || o.target.Fingerprint != t.Fingerprint || !sameDelivery(o.target.Options, t.Options) {
			fresh[&t.Component] = host.Supervise(t.Spec, e.logOf(&t.Component, t.Options.Debug.Status))
		}
	}
	for _, c := range cfg.Processors() {
		if old.processors[c.Fingerprint] == nil {
			fresh[c] = host.Supervise(c.Spec, e.logOf(c, false))
		}
	}
	return fresh
}

// sameDelivery leaves out the field format, which is a step of the pipelines.
func sameDelivery(a, b config.TargetOptions) bool {
	a.FieldFormat = b.FieldFormat
	return a == b
}

func checkAll(ctx context.Context, supervisors map[*config.Component]*host.Supervisor) error {
	var group sync.WaitGroup
	failures := make(chan error, len(supervisors))
	for c, supervisor := range supervisors {
		group.Go(func() {
			if err := supervisor.Check(ctx); err != nil {
				failures <- fmt.Errorf("%s %s: %w", c.Kind, c.Name, err)
			}
		})
	}
	group.Wait()
	close(failures)
	var all error
	for err := range failures {
		all = errors.Join(all, err)
	}
	return all
}

// canContinue reports whether a read under way can simply take on a new plan.
func (s *source) canContinue(in *config.Input, kept *topology) bool {
	before := s.plan.Load().input
	return !s.failed() && before.Options == in.Options && sameTopics(before, in) && wantsChanged(before) == wantsChanged(in) && wantsMeta(before) == wantsMeta(in) &&
		!slices.ContainsFunc(before.Processors, func(c *config.Component) bool { return kept.processors[c.Fingerprint] == nil }) &&
		slices.EqualFunc(before.Links, in.Links, func(a, b *config.Link) bool {
			earlier, now := servedTargetOf(a), servedTargetOf(b)
			return a.Target.Name == b.Target.Name && kept.outlets[b.Target.Name] != nil && earlier.covers(now) && now.covers(earlier)
		})
}

// drain finishes the work of sources and outlets. It does not wait for a plugin that is failing.
func (e *Engine) drain(ctx context.Context, sources map[string]*source, outlets map[string]*outlet) {
	patience, cancel := context.WithTimeout(ctx, drainLimit)
	defer cancel()
	inParallel(sources, func(s *source) {
		if s.plan.Load().blocked() {
			s.abandon()
		}
		s.finish(patience)
	})
	inParallel(outlets, func(o *outlet) {
		if o.health.failing() {
			o.draining.abandon()
		}
		o.close(patience)
	})
}

// start completes a topology with what does not run yet, and makes it the running one.
func (e *Engine) start(old, next *topology, fresh map[*config.Component]*host.Supervisor) {
	for _, t := range next.config.Targets {
		if e.queues[t.Name] == nil {
			e.queues[t.Name] = new(queue)
		}
		if next.outlets[t.Name] == nil {
			next.outlets[t.Name] = startOutlet(e.shared, t, fresh[&t.Component], e.queues[t.Name])
			next.outlets[t.Name].verifying = startTask(e.verifyOnSchedule(next.outlets[t.Name]))
		}
	}
	for _, c := range next.config.Processors() {
		if next.processors[c.Fingerprint] == nil {
			next.processors[c.Fingerprint] = startProcessor(e.shared, c, fresh[c])
		}
	}
	for _, in := range next.config.Inputs {
		p := newPlan(in, next, e.claims, &e.records)
		switch s := next.sources[in.Name]; {
		case s != nil:
			for i, before := range s.plan.Swap(p).links {
				if in.Traits.Changes && before.Logic != in.Links[i].Logic {
					s.logEdit(before.Target.Name)
				}
			}
		case fresh[&in.Component] != nil:
			next.sources[in.Name] = startSource(e.shared, p, fresh[&in.Component])
		default:
			next.sources[in.Name] = startSource(e.shared, p, old.sources[in.Name].supervisor)
		}
	}
	e.running.Store(next)
	e.changed.notify()
}

func (e *Engine) warnOfOrphanedQueues(old, next *topology) {
	for name, q := range e.queues {
		if next.outlets[name] == nil && !q.empty() && (old.config == nil || old.outlets[name] != nil) {
			e.log.Warn("a target that is no longer in use has queued records; they are kept, and go out when a target of that name is back",
				"target", name, "queued", settings.Size(q.bytes.Load()).String())
		}
	}
}

func changesBetween(old, next *config.Config, fresh map[*config.Component]*host.Supervisor) Changes {
	before, after := namesIn(old), namesIn(next)
	var changes Changes
	for c := range fresh {
		if name := c.Kind + " " + c.Name; slices.Contains(before, name) {
			changes.Restarted = append(changes.Restarted, name)
		} else {
			changes.Started = append(changes.Started, name)
		}
	}
	slices.Sort(changes.Started)
	slices.Sort(changes.Restarted)
	changes.Stopped = slices.DeleteFunc(before, func(name string) bool { return slices.Contains(after, name) })
	return changes
}

func namesIn(cfg *config.Config) []string {
	var names []string
	for _, c := range componentsOf(cfg) {
		names = append(names, c.Kind+" "+c.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
