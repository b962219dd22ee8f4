package monitor

import (
	"cmp"
	"maps"
	"slices"

	"github.com/datastream-director/datastream/director/flow/sorted"
)

// Merge returns one status for several engines. Components of one name, such as an input's shards, become one.
func Merge(parts ...Status) Status {
	whole := Status{Inputs: []Component{}, Routes: []Route{}, Targets: []Component{}}
	for _, part := range parts {
		if part.Time.After(whole.Time) {
			whole.Time = part.Time
		}
		if whole.Started.IsZero() || !part.Started.IsZero() && part.Started.Before(whole.Started) {
			whole.Started = part.Started
		}
		whole.Troubles, whole.Notes = sorted.Union(whole.Troubles, part.Troubles), sorted.Union(whole.Notes, part.Notes)
		whole.StaleConfig = whole.StaleConfig || part.StaleConfig
		whole.Listen, whole.Version, whole.Cluster = cmp.Or(whole.Listen, part.Listen), cmp.Or(whole.Version, part.Version), cmp.Or(whole.Cluster, part.Cluster)
		whole.Inputs, whole.Targets = mergeComponents(whole.Inputs, part.Inputs), mergeComponents(whole.Targets, part.Targets)
		whole.Processors, whole.Routes = mergeComponents(whole.Processors, part.Processors), mergeRoutes(whole.Routes, part.Routes)
		whole.DeadLetters = whole.DeadLetters.plus(part.DeadLetters)
	}
	return whole
}

// mergeComponents takes and returns a list in the order of names.
func mergeComponents(all, more []Component) []Component {
	for _, c := range more {
		if at, found := slices.BinarySearchFunc(all, c, ByName); found {
			all[at] = all[at].plus(c)
		} else {
			all = slices.Insert(all, at, c)
		}
	}
	return all
}

func mergeRoutes(all, more []Route) []Route {
	known := len(all)
	for _, r := range more {
		at := slices.IndexFunc(all[:known], func(other Route) bool { return other.Name == r.Name })
		if at < 0 {
			all = append(all, r)
			continue
		}
		was := all[at]
		all[at] = Route{r.Name, sorted.Union(was.Inputs, r.Inputs), sorted.Union(was.Targets, r.Targets), was.In + r.In, was.Filtered + r.Filtered, was.Rate + r.Rate}
	}
	return all
}

// plus changes nothing that either refers to.
func (c Component) plus(other Component) Component {
	byConcern := []Condition{Finished, Waiting, Running, Copying, Starting, Failing, Stopped}
	if slices.Index(byConcern, other.Condition) > slices.Index(byConcern, c.Condition) {
		c.Condition, c.Trouble = other.Condition, other.Trouble
	}
	c.Records.add(other.Records)
	c.Errors, c.Rate, c.Lag, c.Backlog = c.Errors+other.Errors, c.Rate+other.Rate, max(c.Lag, other.Lag), c.Backlog+other.Backlog
	c.Calls, c.CallSeconds = c.Calls+other.Calls, c.CallSeconds+other.CallSeconds
	if c.NextRun.IsZero() || !other.NextRun.IsZero() && other.NextRun.Before(c.NextRun) {
		c.NextRun = other.NextRun
	}
	counters := map[string]uint64{}
	maps.Copy(counters, c.Counters)
	for name, n := range other.Counters {
		counters[name] += n
	}
	c.Counters = counters
	c.LastError = either(c.LastError, other.LastError, func(a, b Incident) Incident {
		return slices.MaxFunc([]Incident{a, b}, func(a, b Incident) int { return a.Time.Compare(b.Time) })
	})
	c.Progress = either(c.Progress, other.Progress, func(a, b Progress) Progress { return Progress{a.Done + b.Done, a.Total + b.Total, a.Bytes} })
	c.Queue = either(c.Queue, other.Queue, Stock.plus)
	c.Drift = either(c.Drift, other.Drift, func(a, b Drift) Drift {
		if b.Time.Before(a.Time) {
			a.Time = b.Time
		}
		return Drift{a.Time, a.Compared + b.Compared, a.Missing + b.Missing, a.Stale + b.Stale, a.Extra + b.Extra}
	})
	return c
}

func (s Stock) plus(other Stock) Stock {
	return Stock{s.Records + other.Records, s.Bytes + other.Bytes, max(s.Limit, other.Limit)}
}

// either returns the one that is set, or else what join makes of both.
func either[T any](a, b *T, join func(T, T) T) *T {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return new(join(*a, *b))
}
