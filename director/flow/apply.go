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
	declared = cmp.Or(declared, e.declared)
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
			if delete(retired, in.Name); next.keeps(old.sources[in.Name], in) {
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
	if e.declared = declared; e.idle == nil { // in standby only a request starts that work
		e.rebuilds.driveRebuilds()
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

// keeps reports whether a read under way can simply take on a new plan.
func (t *topology) keeps(s *source, in *config.Input) bool {
	return s.canTakeOn(in) &&
		!slices.ContainsFunc(s.currentPlan().input.Processors, func(c *config.Component) bool { return t.processors[c.Fingerprint] == nil }) &&
		!slices.ContainsFunc(in.Links, func(l *config.Link) bool { return t.outlets[l.Target.Name] == nil })
}

// drain finishes the work of sources and outlets. It does not wait for a plugin that is failing.
func (e *Engine) drain(ctx context.Context, sources map[string]*source, outlets map[string]*outlet) {
	patience, cancel := context.WithTimeout(ctx, drainLimit)
	defer cancel()
	inParallel(sources, func(s *source) {
		if s.blocked() {
			s.abandon()
		}
		s.finish(patience)
	})
	inParallel(outlets, func(o *outlet) {
		if o.health.failing() {
			o.abandonQueue()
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
			log := e.logOf(&t.Component, t.Options.Debug.Status)
			o := startOutlet(e.shared(), t, fresh[&t.Component], e.queues[t.Name], log, e.healthOf(&t.Component, log))
			o.attach(e.verifyOnSchedule(o))
			next.outlets[t.Name] = o
		}
	}
	for _, c := range next.config.Processors() {
		if next.processors[c.Fingerprint] == nil {
			next.processors[c.Fingerprint] = startProcessor(c.Name, fresh[c], e.healthOf(c, e.logOf(c, false)))
		}
	}
	routing := routeEnv{
		store: e.store, log: e.log, claims: e.claims, records: &e.records, processors: next.processors, targets: slices.Collect(maps.Keys(next.outlets)),
	}
	for _, in := range next.config.Inputs {
		p, supervisor := newPlan(routing, in), fresh[&in.Component]
		if s := next.sources[in.Name]; s != nil {
			s.takeOn(p)
			continue
		}
		if supervisor == nil {
			supervisor = old.sources[in.Name].supervisor
		}
		next.sources[in.Name] = startSource(e.inputEnv(), p, supervisor, next.outlets, e.logOf(&in.Component, false))
	}
	e.running.Store(next)
	e.changed.notify()
}

func (e *Engine) warnOfOrphanedQueues(old, next *topology) {
	for name, q := range e.queues {
		if next.outlets[name] == nil && !q.empty() && (old.config == nil || old.outlets[name] != nil) {
			e.log.Warn("a target that is no longer in use has queued records; they are kept, and go out when a target of that name is back",
				"target", name, "queued", q.size().String())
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
