package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/copies"
	"github.com/datastream-director/datastream/director/flow/read"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Resync asks for a copy. An empty field means all.
type Resync struct {
	Target    string `json:"target,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

// targetsOf returns the targets to which an input would have to copy.
func (r Resync) targetsOf(in *config.Input) []string {
	var targets []string
	for _, l := range in.Links {
		if in.Traits.Changes && (r.Target == "" || r.Target == l.Target.Name) && (r.Namespace == "" || in.Watches(r.Namespace)) {
			targets = append(targets, l.Target.Name)
		}
	}
	return targets
}

// Concerns reports whether any input of a config would have to copy.
func (r Resync) Concerns(cfg *config.Config) bool {
	return slices.ContainsFunc(cfg.Inputs, func(in *config.Input) bool { return r.targetsOf(in) != nil })
}

// Resync has the inputs of cfg copy their documents again, at once if they are running and otherwise at their next
// start. A running config takes the place of cfg. It returns the names of those inputs.
func (e *Engine) Resync(ctx context.Context, cfg *config.Config, r Resync) ([]string, error) {
	e.changing.Lock()
	defer e.changing.Unlock()
	cfg = cmp.Or(e.running.Load().config, cfg)
	inputs := slices.DeleteFunc(slices.Clone(cfg.Inputs), func(in *config.Input) bool { return r.targetsOf(in) == nil })
	if len(inputs) == 0 {
		return nil, r.explainNothing(cfg)
	}
	var names []string
	for _, in := range inputs {
		names = append(names, in.Name)
	}
	defer e.pause(ctx, names...)()
	var changes state.Changes
	for _, in := range inputs {
		s, err := copies.LoadCoverage(ctx, e.store, in.Name)
		if err != nil {
			return nil, err
		}
		var namespaces []string
		if r.Namespace != "" {
			namespaces = []string{r.Namespace}
		}
		s.Await(r.targetsOf(in), namespaces)
		s.Forced = true
		changes = append(changes, s.Change(in.Name))
	}
	return names, e.store.Apply(ctx, changes)
}

// pause stops those of the inputs that are running, so that their stored state can be changed.
func (e *Engine) pause(ctx context.Context, inputs ...string) (resume func()) {
	old := e.running.Load()
	paused := maps.Clone(old.inputs)
	if maps.DeleteFunc(paused, func(name string, _ *read.Input) bool { return !slices.Contains(inputs, name) }); len(paused) == 0 {
		return func() {}
	}
	e.drain(ctx, paused, nil)
	return func() { e.start(old, old.without(paused), nil) }
}

func (r Resync) explainNothing(cfg *config.Config) error {
	var targets []string
	for _, t := range cfg.Targets {
		targets = append(targets, t.Name)
	}
	switch {
	case r.Target != "" && !slices.Contains(targets, r.Target):
		return fmt.Errorf("no target named %q is in use; %s", r.Target, settings.Suggest(r.Target, targets))
	case r.Namespace != "":
		return fmt.Errorf("no input sends %q there; name one namespace that an input reads, as database.collection", r.Namespace)
	}
	return errors.New("only events flow there, and they are read once; resync serves inputs of changes, such as mongodb")
}

// Reset forgets an input's positions, so that it starts afresh. What is remembered of its documents stays, since
// the targets still hold them. It reports whether there were any positions.
func (e *Engine) Reset(ctx context.Context, input string) (found bool, err error) {
	e.changing.Lock()
	defer e.changing.Unlock()
	defer e.pause(ctx, input)()
	var changes state.Changes
	err = e.store.Scan(ctx, state.Positions.Key(input), nil, func(key, _ []byte) bool {
		changes.Remove(slices.Clone(key))
		return true
	})
	if err != nil || changes == nil {
		return false, err
	}
	s, err := copies.LoadCoverage(ctx, e.store, input)
	if err != nil {
		return false, err
	}
	s.Round++ // which tells the input that the targets have had a copy before
	s.RoundDone()
	return true, e.store.Apply(ctx, append(changes, s.Change(input)))
}
