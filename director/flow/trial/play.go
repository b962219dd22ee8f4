package trial

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/lookup"
	"github.com/datastream-director/datastream/director/flow/route"
	"github.com/datastream-director/datastream/director/flow/tap"
	"github.com/datastream-director/datastream/director/host"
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

// Play runs a trial apart from any flow. Nothing is written or stored.
func Play(ctx context.Context, cfg *config.Config, trial Trial) (*route.Trace, error) {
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
	t, seen := new(route.Tracer), tap.New(tap.Request{Pipeline: trial.Pipeline})
	given := testRecord(in, trial.Record, 1)
	if err := withPlan(ctx, in, func(ctx context.Context, p *route.Plan) error {
		input := host.Supervise(in.Spec, p.Log) // which starts only if a step looks something up
		defer input.Close()
		b := batch.New(ctx, in.Name)
		o := route.Options{Finder: lookup.NewFinder(input.Query), Taps: []*tap.Tap{seen}, Tracer: t}
		if trial.Joined != nil {
			o.Finder = lookup.NewFinder(askGiven(trial.Joined))
		}
		b.Records = []record.Record{given}
		return p.Route(ctx, b, o)
	}); err != nil {
		return nil, errors.New(secrets.Redact(err.Error()))
	}
	// A pipeline with no steps gives no sighting.
	t.Sighting = append(seen.Take().Sightings, tap.Sighting{Input: in.Name, Before: tap.ViewOf(&given), After: []tap.View{tap.ViewOf(&given)}})[0]
	t.Redact(&secrets)
	for i := range t.Steps {
		t.Steps[i].Redact(&secrets)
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
