package flow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/plugins/record"
)

// Trial is a record to take through an input's routes or, if one is named, through just one pipeline.
type Trial struct {
	Input    string            `json:"input"`
	Pipeline string            `json:"pipeline"`
	Record   config.TestRecord `json:"record"`
	// Joined, if set, holds by namespace the documents that lookups find, in place of the input's.
	Joined map[string][]json.RawMessage `json:"joined,omitempty"`
}

// Trace is what became of a trial's record, step by step.
type Trace struct {
	Sighting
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
	Sighting
}

// Play runs a trial apart from any flow. Nothing is written or stored.
func Play(ctx context.Context, cfg *config.Config, trial Trial) (*Trace, error) {
	at := slices.IndexFunc(cfg.Inputs, func(in *config.Input) bool { return in.Name == trial.Input })
	if at < 0 {
		return nil, fmt.Errorf("there is no input %q", trial.Input)
	}
	in, err := cfg.Inputs[at], checkRecord(trial.Record)
	if err == nil && trial.Pipeline != "" {
		in, err = cfg.Through(in, trial.Pipeline)
	}
	if err != nil {
		return nil, err
	}
	var secrets config.Redactor
	secrets.Add(cfg.Secrets...)
	t, seen := new(tracer), newTap(Tap{Pipeline: trial.Pipeline})
	given := testRecord(in, trial.Record, 1)
	if err := rehearse(ctx, in, func(ctx context.Context, p *plan) error {
		input := host.Supervise(in.Spec, p.log) // which starts only if a step looks something up
		defer input.Close()
		b := newBatch(ctx, in.Name)
		o := routeOptions{finder: newFinder(input.Query), taps: []*tap{seen}, tracer: t}
		if trial.Joined != nil {
			o.finder = newFinder(askGiven(trial.Joined))
		}
		b.records = []record.Record{given}
		return p.route(ctx, b, o)
	}); err != nil {
		return nil, errors.New(secrets.Redact(err.Error()))
	}
	// A pipeline with no steps gives no sighting.
	t.Sighting = append(seen.take().Sightings, Sighting{Input: in.Name, Before: ViewOf(&given), After: []View{ViewOf(&given)}})[0]
	t.redact(&secrets)
	for i := range t.Steps {
		t.Steps[i].redact(&secrets)
	}
	return &t.Trace, nil
}

func checkRecord(r config.TestRecord) error {
	if len(r.Body) > 0 && !gjson.ParseBytes(r.Body).IsObject() {
		return errors.New("the document must be one JSON object")
	}
	if r.Op != "" {
		return new(record.Op).UnmarshalText([]byte(r.Op))
	}
	return nil
}

// tracer is a watcher that notes every step.
type tracer struct {
	Trace
	router *router
	bytes  int
	// underWay has the index of each step that has begun and not ended, or -1 for one that is not shown.
	underWay []int
}

func (t *tracer) begin(r *router) {
	*t, r.workspace.Watcher = tracer{router: r}, t
}

// Before implements pipelines.Watcher.
func (t *tracer) Before(step pipelines.Step, it *pipelines.Item) {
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
	t.Steps = append(t.Steps, TracedStep{step, stage.route, stage.target, depth, Sighting{Input: t.router.batch.input, Before: viewOfItem(it)}})
}

// After implements pipelines.Watcher.
func (t *tracer) After(step pipelines.Step, results []*pipelines.Item, err error) {
	t.router.observers.After(step, results, err)
	at := t.underWay[len(t.underWay)-1]
	if t.underWay = t.underWay[:len(t.underWay)-1]; at < 0 {
		return
	}
	s := &t.Steps[at]
	for _, it := range results {
		s.add(func() View { return viewOfItem(it) })
	}
	if t.bytes += s.size(); err != nil {
		s.Failures = []string{err.Error()}
	}
}
