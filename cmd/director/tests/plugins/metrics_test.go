package plugins_test

import (
	"context"
	"fmt"
	"testing"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

// counting is a third-party plugin of any kind, which counts the records that it sees.
type counting struct{ env *sdk.Env }

func serveCounting(kind string) {
	sdk.Serve(map[string]sdk.Plugin{
		pb.KindInput:     sdk.NewInput("probe", "", func(_ struct{}, env *sdk.Env) (sdk.Input, settings.Problems) { return counting{env}, nil }),
		pb.KindProcessor: sdk.NewProcessor("probe", "", func(_ struct{}, env *sdk.Env) (sdk.Processor, settings.Problems) { return counting{env}, nil }),
		pb.KindTarget:    sdk.NewTarget("probe", "", func(_ struct{}, env *sdk.Env) (sdk.Target, settings.Problems) { return counting{env}, nil }),
	}[kind])
}

func (c counting) Read(ctx context.Context, _ *sdk.Start, emit sdk.Emit) error {
	var batch sdk.Batch
	for _, word := range []string{"one", "two", "noise", "unfit"} {
		batch.Records = append(batch.Records, record.Record{Namespace: "words", Key: record.StringKey(word), Body: []byte(body(word))})
	}
	c.env.Counter("seen").Add(4)
	err := emit(batch)
	c.env.Counter("idle").Add(1) // no batch will carry this
	<-ctx.Done()
	return err
}

func (c counting) Process(ctx context.Context, r *record.Record) ([]byte, error) {
	c.env.Counter("seen").Add(1)
	return processProbe(ctx, r)
}

func (c counting) Write(_ context.Context, records []record.Record) ([]sdk.Failure, error) {
	c.env.Counter("seen").Add(uint64(len(records)))
	return nil, nil
}

func TestThirdPartyPluginsHaveTheSameMetricsAndTheirOwnCounters(t *testing.T) {
	s := newScene(t, `
inputs: {name: words, type: probe}
pipelines: {name: sift, processors: [{probe: {}}]}
targets: {name: sink, type: probe}
routes: {name: all, inputs: words, pipelines: sift, targets: sink}
`)
	want := map[string]float64{"plugin_events_total{counter=idle,kind=input,name=words}": 1}
	for _, c := range []struct {
		kind, name string
		seen, lost float64
	}{{pb.KindInput, "words", 4, 1}, {pb.KindProcessor, "probe", 4, 1}, {pb.KindTarget, "sink", 2, 0}} {
		s.installProbe(c.kind, "counting")
		labels := fmt.Sprintf("kind=%s,name=%s", c.kind, c.name)
		want["up{"+labels+"}"], want["errors_total{"+labels+"}"] = 1, 0
		want["plugin_events_total{counter=seen,"+labels+"}"], want["records_in_total{"+labels+"}"] = c.seen, c.seen
		for outcome, n := range map[string]float64{"written": 2, "filtered": c.lost, "dead_lettered": c.lost} {
			want["records_out_total{"+labels+",outcome="+outcome+"}"] = n
		}
	}
	s.Start().AwaitMetrics(want)
}
