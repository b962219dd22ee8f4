package plugins_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

// probe is the third-party plugin of these tests. It is this test binary, run again by a script.
type probe struct {
	Path     settings.Path   `json:"path" default:"probe.log" doc:"Gets a line for each record."`
	Table    string          `json:"table" default:"all" doc:"A template."`
	Token    settings.Secret `json:"token" doc:"Makes the plugin print it, and write all that it was told to the path with .token added."`
	Refusals int64           `json:"refusals" min:"0" doc:"How many writes fail at first."`

	edition string
	writes  *atomic.Int64
}

func serveProbe(kind, edition string) {
	if edition == "counting" {
		serveCounting(kind)
		return
	}
	if kind == pb.KindProcessor {
		sdk.Serve(sdk.NewProcessor("probe", "", func(struct{}, *sdk.Env) (sdk.Processor, settings.Problems) {
			return sdk.ProcessorFunc(processProbe), nil
		}))
		return
	}
	sdk.Serve(sdk.NewTarget("probe", "Notes what it gets.", func(p probe, _ *sdk.Env) (sdk.Target, settings.Problems) {
		var problems settings.Problems
		if p.Table == "system" {
			problems.Add("table", "that table is reserved; choose another")
		}
		p.edition, p.writes = edition, new(atomic.Int64)
		return p, problems
	}))
}

func processProbe(_ context.Context, r *record.Record) ([]byte, error) {
	switch {
	case bytes.Contains(r.Body, []byte("poison")):
		panic("poisoned")
	case bytes.Contains(r.Body, []byte("unfit")):
		return nil, errors.New("the record is unfit")
	case bytes.Contains(r.Body, []byte("noise")):
		return nil, nil
	}
	return r.Body, nil
}

func (p probe) Traits() *sdk.TargetTraits {
	table := &sdk.Name{Template: &sdk.Template{Field: "table", Text: p.Table}, Lowercase: true}
	return &sdk.TargetTraits{Container: []*sdk.Name{table}, Sequential: true}
}

func (p probe) Write(_ context.Context, records []record.Record) ([]sdk.Failure, error) {
	if p.edition == "crashing" {
		panic("always")
	}
	if p.writes.Add(1) <= p.Refusals {
		return nil, errors.New("the server is warming up")
	}
	if p.Token != "" {
		fmt.Fprintln(os.Stderr, "logging in with", string(p.Token))
		known := strings.Join(append(append(os.Environ(), os.Args...), "token: "+string(p.Token)), "\n")
		if err := os.WriteFile(string(p.Path)+".token", []byte(known), 0o600); err != nil {
			return nil, err
		}
	}
	var lines []byte
	for _, r := range records {
		if bytes.Contains(r.Body, []byte("poison")) {
			panic("poisoned " + string(p.Token))
		}
		lines = fmt.Appendf(lines, "%s %s %s\n", p.edition, r.Container, r.Body)
	}
	return nil, appendTo(string(p.Path), string(lines))
}

func appendTo(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
