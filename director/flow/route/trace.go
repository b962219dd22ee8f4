package route

import (
	"github.com/datastream-director/datastream/director/flow/tap"
	"github.com/datastream-director/datastream/pipelines"
)

// Trace is what became of a trial's record, step by step.
type Trace struct {
	tap.Sighting
	Steps []TracedStep `json:"steps"`
	// Cut says that there were more steps than can be shown.
	Cut bool `json:"cut,omitempty"`
}

// TracedStep is one step at work on one record.
type TracedStep struct {
	pipelines.Step
	// Route and Target say whose pipelines it is among. With neither, they are the input's.
	Route  string `json:"route,omitempty"`
	Target string `json:"target,omitempty"`
	// Depth counts the steps within which it runs.
	Depth int `json:"depth"`
	tap.Sighting
}

// Tracer is a watcher that notes every step.
type Tracer struct {
	Trace
	router *router
	bytes  int
	// underWay has the index of each step that has begun and not ended, or -1 for one that is not shown.
	underWay []int
}

func (t *Tracer) begin(r *router) {
	*t, r.workspace.Watcher = Tracer{router: r}, t
}

// Before implements pipelines.Watcher.
func (t *Tracer) Before(step pipelines.Step, it *pipelines.Item) {
	const mostSteps, mostBytes = 500, 8 << 20
	t.router.observers.Before(step, it)
	depth := len(t.underWay)
	// The rounds of a foreach show in its own result.
	hidden := depth > 0 && (t.underWay[depth-1] < 0 || t.Steps[t.underWay[depth-1]].Processor == "foreach")
	if t.Cut = t.Cut || !hidden && (len(t.Steps) == mostSteps || t.bytes > mostBytes); hidden || t.Cut {
		t.underWay = append(t.underWay, -1)
		return
	}
	stage := t.router.stage
	t.underWay = append(t.underWay, len(t.Steps))
	t.Steps = append(t.Steps, TracedStep{step, stage.route, stage.target, depth, tap.Sighting{Input: t.router.batch.Input, Before: tap.ViewOfItem(it)}})
}

// After implements pipelines.Watcher.
func (t *Tracer) After(step pipelines.Step, results []*pipelines.Item, err error) {
	t.router.observers.After(step, results, err)
	at := t.underWay[len(t.underWay)-1]
	if t.underWay = t.underWay[:len(t.underWay)-1]; at < 0 {
		return
	}
	s := &t.Steps[at]
	for _, it := range results {
		s.Add(func() tap.View { return tap.ViewOfItem(it) })
	}
	if t.bytes += s.Size(); err != nil {
		s.Failures = []string{err.Error()}
	}
}
