// Package stats is the input of director's own statistics, which a route can take to any target.
package stats

import (
	"context"
	"time"

	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Settings are the properties of the input.
type Settings struct {
	Every settings.Duration `json:"every" default:"30s" min:"1" max:"86400" doc:"How often a record is made."`
}

// Plugin returns the stats input.
func Plugin() sdk.Plugin {
	return sdk.NewInput("stats", "Makes a record of director's own status at an interval.", func(s Settings, env *sdk.Env) (sdk.Input, settings.Problems) {
		return &input{name: env.Name, every: s.Every.Duration, statuses: make(chan []byte, 1)}, nil
	})
}

type input struct {
	name     string
	every    time.Duration
	statuses chan []byte
}

func (in *input) Traits() *sdk.InputTraits {
	return &sdk.InputTraits{Follows: true, ObserveSeconds: uint32(in.every.Round(time.Second).Seconds())}
}

// Observe skips a status while the targets are behind. Its counts are in the next one too.
func (in *input) Observe(status []byte) {
	select {
	case in.statuses <- status:
	default:
	}
}

func (in *input) Read(ctx context.Context, start *sdk.Start, emit sdk.Emit) error {
	err := emit(sdk.Batch{})
	for err == nil && !start.Once {
		select {
		case status := <-in.statuses:
			err = emit(sdk.Batch{Records: []record.Record{{
				Op: record.Append, Format: record.JSON, Namespace: in.name, Time: time.Now().UnixMilli(),
				Key: record.AppendHashKey(nil, in.name, 0, status), Body: status,
			}}})
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}
