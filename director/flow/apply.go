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
	"github.com/datastream-director/datastream/director/flow/deliver"
	"github.com/datastream-director/datastream/director/flow/read"
	"github.com/datastream-director/datastream/director/flow/route"
	"github.com/datastream-director/datastream/director/flow/task"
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
	old, cfg := e.running.Load(), e.rebuilds.WithSuccessors(declared)
	fresh := e.supervise(old, cfg)
	if check {
		if err := checkAll(ctx, fresh); err != nil {
			for _, supervisor := range fresh {
				supervisor.Close()
			}
			return Changes{}, err
		}
	}
	next := &topology{config: cfg, inputs: map[string]*read.Input{}, targets: map[string]*deliver.Target{}, processors: map[string]*route.Processor{}}
	unneeded := maps.Clone(old.processors)
	for _, c := range cfg.Processors() {
		if fresh[c] == nil {
			next.processors[c.Fingerprint] = old.processors[c.Fingerprint]
			delete(unneeded, c.Fingerprint)
		}
	}
	leaving := maps.Clone(old.targets)
	for _, t := range cfg.Targets {
		if fresh[&t.Component] == nil {
			next.targets[t.Name] = old.targets[t.Name]
			delete(leaving, t.Name)
		}
	}
	pausing, retired := maps.Clone(old.inputs), maps.Clone(old.inputs)
	for _, in := range cfg.Inputs {
		if fresh[&in.Component] == nil {
			if delete(retired, in.Name); next.keeps(old.inputs[in.Name], in) {
				next.inputs[in.Name] = old.inputs[in.Name]
				delete(pausing, in.Name)
			}
		}
	}
	e.letters.SetLimit(cfg.DeadLetterLimit)
	e.drain(ctx, pausing, leaving)
	task.InParallel(retired, func(s *read.Input) { s.Supervisor.Close() })
	task.InParallel(unneeded, (*route.Processor).Close)
	e.start(old, next, fresh)
	e.warnOfOrphanedQueues(old, next)
	if e.declared = declared; e.idle == nil { // in standby only a request starts that work
		e.rebuilds.Resume()
	}
	return changesBetween(old.config, next.config, fresh), nil
}

// supervise returns supervisors for the components that need a new process.
func (e *Engine) supervise(old *topology, cfg *config.Config) map[*config.Component]*host.Supervisor {
	fresh := map[*config.Component]*host.Supervisor{}
	for _, in := range cfg.Inputs {
		if s := old.inputs[in.Name]; s == nil || s.Config.Fingerprint != in.Fingerprint {
			fresh[&in.Component] = host.Supervise(in.Spec, e.logOf(&in.Component, false))
		}
	}
	for _, t := range cfg.Targets {
		if o := old.targets[t.Name]; o == nil || o.Config.Fingerprint != t.Fingerprint || !sameDelivery(o.Config.Options, t.Options) {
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
func (t *topology) keeps(s *read.Input, in *config.Input) bool {
	return s.CanTakeOn(in) &&
		!slices.ContainsFunc(s.Plan().Input.Processors, func(c *config.Component) bool { return t.processors[c.Fingerprint] == nil }) &&
		!slices.ContainsFunc(in.Links, func(l *config.Link) bool { return t.targets[l.Target.Name] == nil })
}

// drain finishes the work of inputs and targets. It does not wait for a plugin that is failing.
func (e *Engine) drain(ctx context.Context, sources map[string]*read.Input, outlets map[string]*deliver.Target) {
	patience, cancel := context.WithTimeout(ctx, task.DrainLimit)
	defer cancel()
	task.InParallel(sources, func(s *read.Input) {
		if s.Blocked() {
			s.Abandon()
		}
		s.Finish(patience)
	})
	task.InParallel(outlets, func(o *deliver.Target) {
		if o.Health.Failing() {
			o.AbandonQueue()
		}
		o.Close(patience)
	})
}

// start completes a topology with what does not run yet, and makes it the running one.
func (e *Engine) start(old, next *topology, fresh map[*config.Component]*host.Supervisor) {
	for _, t := range next.config.Targets {
		if e.queues[t.Name] == nil {
			e.queues[t.Name] = new(deliver.Queue)
		}
		if next.targets[t.Name] == nil {
			log := e.logOf(&t.Component, t.Options.Debug.Status)
			o := deliver.Start(e.shared(), t, fresh[&t.Component], e.queues[t.Name], log, e.healthOf(&t.Component, log))
			o.Attach(e.verifyOnSchedule(o))
			next.targets[t.Name] = o
		}
	}
	for _, c := range next.config.Processors() {
		if next.processors[c.Fingerprint] == nil {
			next.processors[c.Fingerprint] = route.StartProcessor(c.Name, fresh[c], e.healthOf(c, e.logOf(c, false)))
		}
	}
	routing := route.Env{
		Store: e.store, Log: e.log, Claims: e.claims, Records: &e.records, Processors: next.processors, Targets: slices.Collect(maps.Keys(next.targets)),
	}
	for _, in := range next.config.Inputs {
		p, supervisor := route.NewPlan(routing, in), fresh[&in.Component]
		if s := next.inputs[in.Name]; s != nil {
			s.TakeOn(p)
			continue
		}
		if supervisor == nil {
			supervisor = old.inputs[in.Name].Supervisor
		}
		next.inputs[in.Name] = read.Start(e.inputEnv(), p, supervisor, next.targets, e.logOf(&in.Component, false))
	}
	e.running.Store(next)
	e.changed.Notify()
}

func (e *Engine) warnOfOrphanedQueues(old, next *topology) {
	for name, q := range e.queues {
		if next.targets[name] == nil && !q.Empty() && (old.config == nil || old.targets[name] != nil) {
			e.log.Warn("a target that is no longer in use has queued records; they are kept, and go out when a target of that name is back",
				"target", name, "queued", q.Size().String())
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
