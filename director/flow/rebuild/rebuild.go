// Package rebuild fills new containers beside those of a target, and then swaps them in. A [Manager] takes each
// [Rebuild] through its phases; start at its advance.
package rebuild

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/deliver"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/flow/sorted"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Phase is how far a rebuild has come. Each is stored before its work begins, and that work may be repeated.
type Phase string

// The phases. Until the swap is over, a successor gets all that the target does.
const (
	PhaseStarting  Phase = "starting"
	PhaseFilling   Phase = "filling"
	PhaseVerifying Phase = "verifying"
	PhaseHeld      Phase = "held" // for the user to decide
	PhaseSwapping  Phase = "swapping"
	PhaseFinishing Phase = "finishing"
	PhaseDone      Phase = "done"

	PhaseCancelling Phase = "cancelling"
	PhaseCancelled  Phase = "cancelled"
)

// Over reports whether nothing is left to do.
func (p Phase) Over() bool { return p == PhaseDone || p == PhaseCancelled }

// HasWork reports whether the next move is director's.
func (p Phase) HasWork() bool { return !p.Over() && p != PhaseHeld }

func (p Phase) hasSuccessor() bool {
	return p != "" && !p.Over() && p != PhaseFinishing && p != PhaseCancelling
}

// Rebuild is the latest rebuild of a target.
type Rebuild struct {
	Target string    `json:"target"`
	Phase  Phase     `json:"phase"`
	Began  time.Time `json:"began"`
	Suffix string    `json:"suffix"`
	// Shape is the target's trait of that name, when the rebuild began.
	Shape uint64 `json:"shape,omitempty,string"`
	Force bool   `json:"force,omitempty"`
	// Again has a new rebuild follow the cancelling of this one.
	Again bool `json:"again,omitempty"`
	// Warning says what the swap will cost searchers.
	Warning string `json:"warning,omitempty"`
	// Cause says why it is held, or has cancelled itself.
	Cause string `json:"cause,omitempty"`
	// Trouble says what has failed, and is being tried again.
	Trouble string    `json:"trouble,omitempty"`
	Swapped []Swapped `json:"swapped,omitempty"`
	// Progress is that of the copy. It is not stored.
	Progress *monitor.Progress `json:"progress,omitempty"`
}

// Swapped is a name that a new container has taken over.
type Swapped struct {
	Name    string `json:"name"`
	Serving string `json:"serving"`
	Kept    string `json:"kept,omitempty"`
}

func (r *Rebuild) successor() string { return config.SuccessorName(r.Target) }

// Request starts a rebuild, has one go on, or cancels it.
type Request struct {
	// Target may be empty if only one can be meant.
	Target string `json:"target,omitempty"`
	// Force swaps even if searchers will find fewer documents.
	Force  bool `json:"force,omitempty"`
	Cancel bool `json:"cancel,omitempty"`
}

// List returns the latest rebuild of each target that has had one.
func (m *Manager) List() []Rebuild {
	all, t := m.all(), m.Engine.Running()
	for i := range all {
		if r := &all[i]; r.Phase == PhaseFilling && t.Config != nil {
			r.Progress = new(monitor.Progress)
			for _, in := range t.Config.Feeding(r.Target) {
				if s := t.Inputs[in.Name]; s != nil {
					p := s.CopyProgress.Load()
					r.Progress.Done, r.Progress.Total = r.Progress.Done+p.GetDone(), r.Progress.Total+p.GetTotal()
				}
			}
		}
	}
	return all
}

// Serve carries out a request. The work goes on after it returns, and after a restart.
func (m *Manager) Serve(ctx context.Context, request Request) (r Rebuild, err error) {
	m.asking.Lock()
	defer m.asking.Unlock()
	target, err := m.targetToRebuild(request)
	if err != nil {
		return r, err
	}
	defer m.Resume()
	if r = m.get(target); !request.Cancel && !request.Force && r.Phase.hasSuccessor() && r.Phase != PhaseHeld {
		return r, nil
	}
	defer m.stopDriver(target)()
	switch r = m.get(target); {
	case request.Cancel && (r.Phase == "" || r.Phase.Over()):
		return r, fmt.Errorf("target %s is not being rebuilt", target)
	case request.Cancel && (r.Phase == PhaseSwapping || r.Phase == PhaseFinishing):
		return r, fmt.Errorf("target %s is being swapped, which cannot be cancelled; let it finish, and the old documents are kept", target)
	case request.Cancel:
		r.Phase, r.Again = PhaseCancelling, false
	case r.Phase == PhaseCancelling:
		r.Again = true
	case r.Phase == "" || r.Phase.Over():
		if r, err = m.begin(ctx, target); err != nil {
			return r, err
		}
	case r.Phase == PhaseHeld:
		r.Phase = PhaseFilling
	}
	r.Force, r.Cause, r.Trouble = r.Force || request.Force, "", ""
	return r, m.save(ctx, r)
}

func (m *Manager) targetToRebuild(request Request) (string, error) {
	var names []string
	for _, r := range m.all() {
		if !r.Phase.Over() {
			names = append(names, r.Target)
		}
	}
	if len(names) == 1 && request.Target == "" {
		return names[0], nil
	}
	for _, t := range m.Engine.Running().Config.Targets {
		if !t.IsSuccessor() && (request.Target != "" || t.Traits.Rebuilds && t.Mirrors()) {
			names = sorted.Union(names, []string{t.Name})
		}
	}
	switch {
	case slices.Contains(names, request.Target):
		return request.Target, nil
	case request.Target != "":
		return "", fmt.Errorf("no target named %q is in use; %s", request.Target, settings.Suggest(request.Target, names))
	case len(names) == 0:
		return "", errors.New("no target here can be rebuilt; director resync copies into a target as it is")
	case len(names) > 1:
		return "", fmt.Errorf("several targets can be meant; name one of %q with --target", names)
	}
	return names[0], nil
}

func (m *Manager) begin(ctx context.Context, target string) (r Rebuild, err error) {
	t := m.Engine.Running()
	o := t.Targets[target]
	if o == nil || !o.Config.Traits.Rebuilds || !o.Config.Mirrors() {
		return r, fmt.Errorf("target %s keeps a log, or has no way to swap; director resync copies into a target as it is", target)
	}
	if !m.Scope.FeedsAlone(target) {
		return r, fmt.Errorf("several units of the cluster feed target %s, and they cannot swap at one moment; "+
			"set shards to 1 if it has one input, or else add a target with a new index, which gets a copy, and move the alias on the server", target)
	}
	if t.Targets[config.SuccessorName(target)] != nil {
		return r, fmt.Errorf("a rebuild needs the name %s, which a target has; rename that", config.SuccessorName(target))
	}
	for _, in := range t.Config.Feeding(target) {
		if !in.Traits.Changes {
			return r, fmt.Errorf("input %s sends events to target %s, and they cannot be read again; reindex on the server instead", in.Name, target)
		} else if s := t.Inputs[in.Name]; s != nil && s.Failed() {
			return r, fmt.Errorf("input %s has stopped; see director status, and mend that first", in.Name)
		} else if in.DryRun() {
			return r, fmt.Errorf("input %s feeds a dry run; turn debug.dont_send_logs off", in.Name)
		}
	}
	containers, err := m.Claims.ContainersOf(ctx, t.Config, target)
	if err != nil {
		return r, err
	}
	response, err := rebuildStep(ctx, o, &pb.RebuildRequest{Step: pb.RebuildRequest_STEP_BEGIN, Containers: containers})
	if err == nil && response.Suffix == "" {
		err = errors.New("the plugin chose no suffix; ask its author")
	}
	if err != nil {
		return r, fmt.Errorf("target %s: %s", target, m.Secrets.Redact(err.Error()))
	}
	r = Rebuild{
		Target: target, Phase: PhaseStarting, Began: time.Now().UTC(), Suffix: response.Suffix, Shape: o.Config.Traits.Shape,
		Warning: m.Secrets.Redact(response.Warning),
	}
	return r, m.Claims.Bequeath(ctx, target, r.Suffix)
}

func (m *Manager) save(ctx context.Context, r Rebuild) error {
	if err := m.Store.Apply(ctx, state.Changes{state.JSON(state.Rebuilds.Key(r.Target), r)}); err != nil {
		return err
	}
	m.set(r)
	if r.Cause != "" {
		m.Log.Error("the rebuild is "+string(r.Phase)+", and the old documents still serve", "target", r.Target, "error", r.Cause)
	} else {
		m.Log.Info("the rebuild is "+string(r.Phase), "target", r.Target)
	}
	return nil
}

func rebuildStep(ctx context.Context, o *deliver.Target, request *pb.RebuildRequest) (*pb.RebuildResponse, error) {
	p, err := o.Supervisor.Process(ctx)
	if err != nil {
		return nil, err
	}
	response, err := p.Rebuild(ctx, request)
	return response, p.Explain(err)
}
