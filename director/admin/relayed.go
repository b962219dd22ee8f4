package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/datastream-director/datastream/director/cluster"
	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/flow/rebuild"
	"github.com/datastream-director/datastream/director/flow/tap"
	"github.com/datastream-director/datastream/director/flow/verify"
	"github.com/datastream-director/datastream/director/state"
)

// UnitService is the Service of one unit of a cluster's work.
type UnitService struct {
	*Service
	config *config.Config
}

// Resync passes over a request that is for other units.
func (s *UnitService) Resync(r flow.Resync, result *Resynced) error {
	if !r.Concerns(s.config) {
		return nil
	}
	return s.Service.Resync(r, result)
}

// Status is that of the whole cluster.
func (r *Relay) Status(_ struct{}, status *monitor.Status) (err error) {
	if *status, err = cluster.Survey(context.Background(), r.store); err == nil && status.Cluster == nil {
		return errNotRunning
	}
	return err
}

// Reload has every member load its own config again.
func (r *Relay) Reload(request struct{}, outcome *Outcome) error {
	view, err := r.store.Look(context.Background())
	members := map[string]struct{}{}
	for _, card := range view.Cards {
		if card.Units != nil {
			members[card.ID] = request
		}
	}
	if len(members) == 0 {
		return cmp.Or(err, errNotRunning)
	}
	outcome.Applied = true
	return askAll(r, "Reload", members, func(_ string, own Outcome) {
		outcome.Applied, outcome.Failure = outcome.Applied && own.Applied, cmp.Or(outcome.Failure, own.Failure)
		outcome.Started, outcome.Restarted, outcome.Stopped = union(outcome.Started, own.Started), union(outcome.Restarted, own.Restarted), union(outcome.Stopped, own.Stopped)
		if outcome.Problems.Err() == nil {
			outcome.Problems = own.Problems
		}
	})
}

// Resync is Service.Resync.
func (r *Relay) Resync(request flow.Resync, result *Resynced) error {
	err := gather(r, scope{target: request.Target}, "Resync", request, func(own Resynced) {
		result.Inputs, result.Running = union(result.Inputs, own.Inputs), result.Running || own.Running
	})
	if err == nil && result.Inputs == nil {
		return errors.New("no input of changes sends that there; check the names of the target and the namespace with director status")
	}
	return err
}

// Reset is Service.Reset.
func (r *Relay) Reset(input string, found *bool) error {
	return gather(r, scope{input: input}, "Reset", input, func(own bool) { *found = *found || own })
}

// StartVerify returns an id that holds those of all the units' verifies.
func (r *Relay) StartVerify(v verify.Request, id *string) error {
	units, err := r.work(scope{target: v.Target})
	if err != nil || len(units) == 0 {
		return cmp.Or(err, errNoTarget(v.Target))
	}
	requests, ids := map[string]verify.Request{}, map[string]string{}
	for _, u := range units {
		requests[u.Name] = v
	}
	err = askAll(r, "StartVerify", requests, func(unit, own string) { ids[unit] = own })
	joined, _ := json.Marshal(ids) // it always has a JSON form
	*id = string(joined)
	return err
}

// AwaitVerify is Service.AwaitVerify.
func (r *Relay) AwaitVerify(id string, status *VerifyStatus) error {
	var ids map[string]string
	if err := json.Unmarshal([]byte(id), &ids); err != nil {
		return err
	}
	status.Done = true
	return askAll(r, "AwaitVerify", ids, func(_ string, own VerifyStatus) {
		status.Compared, status.Done = status.Compared+own.Compared, status.Done && own.Done
		for _, report := range own.Reports {
			if at := slices.IndexFunc(status.Reports, func(other verify.Report) bool { return other.Target == report.Target }); at >= 0 {
				status.Reports[at].Add(report)
			} else {
				status.Reports = append(status.Reports, report)
			}
		}
	})
}

func errNoTarget(name string) error {
	return fmt.Errorf("no target named %q is in use; director status lists them", name)
}

// ResetAll is Service.ResetAll.
func (r *Relay) ResetAll(_ struct{}, _ *struct{}) error {
	_, err := cluster.Restore(context.Background(), r.store, nil)
	return err
}

// Rebuild goes to a unit that feeds the target, which refuses unless it is the only one.
func (r *Relay) Rebuild(request rebuild.Request, reply *rebuild.Rebuild) error {
	units, err := r.work(scope{target: request.Target})
	switch {
	case err != nil:
		return err
	case len(units) == 0:
		return errNoTarget(request.Target)
	case len(units) > 1 && request.Target == "":
		return errors.New("the cluster has several units of work; name the target with --target")
	}
	return askAll(r, "Rebuild", map[string]rebuild.Request{units[0].Name: request}, func(_ string, own rebuild.Rebuild) { *reply = own })
}

// Rebuilds is Service.Rebuilds.
func (r *Relay) Rebuilds(request struct{}, all *[]rebuild.Rebuild) error {
	*all = []rebuild.Rebuild{}
	return gather(r, scope{}, "Rebuilds", request, func(own []rebuild.Rebuild) { *all = append(*all, own...) })
}

// Tap is Service.Tap. Each unit keeps to the rate by itself.
func (r *Relay) Tap(request tap.Request, seen *tap.Sample) error {
	s := scope{request.Input, request.Target}
	if units, err := r.work(s); err != nil {
		return err
	} else if len(units) == 0 {
		s = scope{} // any unit can tell which name is wrong
	}
	return gather(r, s, "Tap", request, func(own tap.Sample) {
		seen.Sightings, seen.Skipped = append(seen.Sightings, own.Sightings...), seen.Skipped+own.Skipped
	})
}

// Letters is Service.Letters.
func (r *Relay) Letters(page LetterPage, letters *[]state.Letter) error {
	return (&Service{Store: r.store}).Letters(page, letters)
}

// LetterGroups is Service.LetterGroups.
func (r *Relay) LetterGroups(f Filter, groups *[]LetterGroup) error {
	return (&Service{Store: r.store}).LetterGroups(f, groups)
}

// Replay is Service.Replay.
func (r *Relay) Replay(f Filter, result *flow.Replayed) error { return r.replay("Replay", f, result) }

// ReplayOver is Service.ReplayOver.
func (r *Relay) ReplayOver(f Filter, result *flow.Replayed) error {
	return r.replay("ReplayOver", f, result)
}

func (r *Relay) replay(method string, f Filter, result *flow.Replayed) error {
	err := gather(r, scope{input: f.Input}, method, f, result.Add)
	if err != nil {
		return err
	}
	return r.strays(f, func(l *state.Letter) {
		result.Skipped++
		result.Why = union(result.Why, []string{"input " + l.Input + " does not run here; switch it on, or purge its letters"})
	})
}

// Purge is Service.Purge.
func (r *Relay) Purge(f Filter, removed *int) error {
	var changes state.Changes
	err := errors.Join(
		gather(r, scope{input: f.Input}, "Purge", f, func(own int) { *removed += own }),
		r.strays(f, func(l *state.Letter) { changes.Remove(state.LetterKey(l.ID())) }),
	)
	for page := range slices.Chunk(changes, 10_000) {
		if err == nil {
			*removed, err = *removed+len(page), r.store.Apply(context.Background(), page)
		}
	}
	return err
}

// strays visits the letters that match, and whose inputs are in no unit.
func (r *Relay) strays(f Filter, visit func(*state.Letter)) error {
	units, err := r.work(scope{})
	if err != nil {
		return err
	}
	return state.Letters(context.Background(), r.store, "", func(l *state.Letter, _ int) bool {
		if f.matches(l) && !slices.ContainsFunc(units, func(u state.Work) bool { return slices.Contains(u.Inputs, l.Input) }) {
			visit(l)
		}
		return true
	})
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
