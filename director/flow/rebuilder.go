package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
)

// heldError is a reason not to swap that only the user can judge.
type heldError struct{ error }

func holdf(format string, args ...any) error { return heldError{fmt.Errorf(format, args...)} }

// drive takes a rebuild from phase to phase, until it is over or held, or ctx ends.
func (e *Engine) drive(ctx context.Context, target string) {
	for pause := newPause(); ; {
		r := e.rebuilds.get(target)
		if r.Phase.Over() || r.Phase == PhaseHeld {
			return
		}
		next, err := e.advance(ctx, &r)
		if _, held := errors.AsType[heldError](err); held && ctx.Err() == nil {
			r.Phase, r.Trouble = PhaseHeld, e.secrets.Redact(err.Error())
			e.log.Error("a rebuild is held, and the old documents still serve; see director rebuild --status", "target", target, "error", err)
			err = e.saveRebuild(ctx, r)
		} else if err == nil && next != e.rebuilds.get(target).Phase {
			r.Phase, r.Trouble = next, ""
			err = e.saveRebuild(ctx, r)
		}
		if ctx.Err() != nil {
			return
		} else if err == nil {
			pause = newPause()
			continue
		}
		if r = e.rebuilds.get(target); r.Trouble != e.secrets.Redact(err.Error()) {
			r.Trouble = e.secrets.Redact(err.Error())
			e.rebuilds.set(r)
			e.log.Warn("a rebuild has failed, and will keep trying", "target", target, "error", err)
		}
		_ = sleep(ctx, pause.NextBackOff()) // the next attempt ends at once if ctx has
	}
}

// advance does the work of a rebuild's phase, and returns the next.
func (e *Engine) advance(ctx context.Context, r *Rebuild) (Phase, error) {
	t := e.running.Load()
	if t.outlets[r.Target] == nil && r.Phase != PhaseFinishing {
		return "", fmt.Errorf("target %s is not in use; switch it back on", r.Target)
	}
	if (t.outlets[r.successor()] != nil) != r.Phase.hasSuccessor() {
		if _, err := e.Apply(ctx, nil); err != nil {
			return "", err
		}
	}
	switch r.Phase {
	case PhaseStarting:
		_, err := e.Resync(ctx, nil, Resync{Target: r.successor()}) // which is due even where copies are turned off
		return PhaseFilling, err
	case PhaseFilling:
		return PhaseVerifying, e.awaitFilled(ctx, r)
	case PhaseVerifying:
		err := e.verifySuccessor(ctx, r)
		return PhaseSwapping, err
	case PhaseSwapping:
		return PhaseFinishing, e.swap(ctx, r)
	case PhaseCancelling:
		o := e.running.Load().outlets[r.Target]
		if o == nil {
			return "", errInterrupted
		}
		_, err := o.rebuildStep(ctx, &pb.RebuildRequest{Step: pb.RebuildRequest_STEP_CANCEL, Suffix: r.Suffix})
		return PhaseCancelled, cmp.Or(err, e.forgetSuccessor(ctx, r))
	}
	return PhaseDone, e.forgetSuccessor(ctx, r)
}

func (e *Engine) awaitFilled(ctx context.Context, r *Rebuild) error {
	for {
		t, filled := e.running.Load(), true
		for _, in := range t.config.Feeding(r.successor()) {
			served, err := loadServed(ctx, e.store, in.Name)
			if err != nil {
				return err
			}
			if s := t.sources[in.Name]; s != nil && s.failed() {
				return holdf("input %s has stopped: %w", in.Name, s.trouble())
			}
			filled = filled && !slices.Contains(served.Awaiting, r.successor())
		}
		if o := t.outlets[r.successor()]; o != nil && o.health.failing() {
			return o.health.trouble()
		} else if filled {
			return nil
		}
		if err := sleep(ctx, storeInterval); err != nil {
			return err
		}
	}
}

// verifySuccessor compares the successor with the source, and mends what differs.
func (e *Engine) verifySuccessor(ctx context.Context, r *Rebuild) error {
	if r.Force {
		return nil
	}
	letters, fresh := 0, 0
	err := state.Letters(ctx, e.store, "", func(l *state.Letter, _ int) bool {
		if l.Target == r.successor() {
			if letters++; !e.letters.has(l, r.Target) {
				fresh++
			}
		}
		return true
	})
	if err == nil && fresh > 0 {
		return holdf("%d of the documents that serve now cannot be written anew; see director dead-letters list --target %s", fresh, r.successor())
	}
	return err
}

// swap pauses the inputs, so that both sides hold the same and the successor's state can become the target's.
//
// If it is cut short, the inputs go on feeding both. That is harmless even after the server has swapped, since the
// same records then go to the same place twice.
func (e *Engine) swap(ctx context.Context, r *Rebuild) error {
	e.changing.Lock()
	defer e.changing.Unlock()
	t := e.running.Load()
	o, inputs := t.outlets[r.Target], t.config.Feeding(r.successor())
	if o == nil || len(inputs) == 0 {
		return errInterrupted
	}
	if err := o.supervisor.Check(ctx); err != nil { // which spares the inputs a pause
		return err
	}
	containers, err := e.containersOf(ctx, t.config, o.target)
	if err != nil {
		return err
	}
	var names []string
	for _, in := range inputs {
		names = append(names, in.Name)
	}
	began := time.Now()
	defer e.pause(ctx, names...)()
	drained := time.Since(began) < drainLimit && ctx.Err() == nil
	response, err := o.rebuildStep(ctx, &pb.RebuildRequest{Step: pb.RebuildRequest_STEP_SWAP, Suffix: r.Suffix, Containers: containers, Force: r.Force})
	if errors.Is(err, host.ErrFatal) && drained { // otherwise one side may merely be ahead
		return heldError{err}
	} else if err != nil {
		return err
	}
	r.Swapped = nil
	for _, s := range response.Swapped {
		r.Swapped = append(r.Swapped, Swapped{s.Container, s.Successor, s.Kept})
	}
	if err := e.inherit(ctx, r, names); err != nil {
		return err
	}
	r.Phase, r.Trouble = PhaseFinishing, ""
	return e.saveRebuild(ctx, *r)
}
