// Package sdk is all that a director plugin needs. A plugin declares its settings as a struct (see package
// settings), implements Input, Target or Processor, and calls Serve from main.
//
// director does the batching, ordering, retries, positions, dead letters and schedules. One process serves one
// configured component, and may be killed at any moment.
package sdk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Plugin is a type of input, target or processor.
type Plugin struct {
	Kind, Type string
	// Summary says in a sentence what the plugin does.
	Summary string
	// Schema returns the schema of its settings.
	Schema func() *settings.Schema

	configure func(data []byte, env *Env) (component, settings.Problems)
}

// component is a configured input, target or processor. Exactly one of its first three fields is set.
type component struct {
	input     Input
	target    Target
	processor Processor
	env       *Env
}

// NewInput declares an input with the settings S. Configure checks them and returns every problem. It also
// serves `director lint`, so it must use no network and change nothing.
func NewInput[S any](typeName, summary string, configure func(S, *Env) (Input, settings.Problems)) Plugin {
	return newPlugin(pb.KindInput, typeName, summary, func(s S, env *Env) (component, settings.Problems) {
		input, problems := configure(s, env)
		return component{input: input, env: env}, problems
	})
}

// NewTarget declares a target with the settings S. Configure is as for NewInput.
func NewTarget[S any](typeName, summary string, configure func(S, *Env) (Target, settings.Problems)) Plugin {
	return newPlugin(pb.KindTarget, typeName, summary, func(s S, env *Env) (component, settings.Problems) {
		target, problems := configure(s, env)
		return component{target: target, env: env}, problems
	})
}

// NewProcessor declares a processor with the settings S. Configure is as for NewInput.
func NewProcessor[S any](typeName, summary string, configure func(S, *Env) (Processor, settings.Problems)) Plugin {
	return newPlugin(pb.KindProcessor, typeName, summary, func(s S, env *Env) (component, settings.Problems) {
		processor, problems := configure(s, env)
		return component{processor: processor, env: env}, problems
	})
}

func newPlugin[S any](kind, typeName, summary string, configure func(S, *Env) (component, settings.Problems)) Plugin {
	return Plugin{
		Kind: kind, Type: typeName, Summary: summary, Schema: settings.SchemaOf[S],
		configure: func(data []byte, env *Env) (component, settings.Problems) {
			var s S
			if err := json.Unmarshal(data, &s); err != nil {
				return component{}, settings.Problems{{Message: err.Error()}}
			}
			return configure(s, env)
		},
	}
}

// Checker is a component that can tell whether it could work now. director asks at the start and every few
// seconds, also during other calls, and reports the answer at /readyz.
type Checker interface {
	Check(ctx context.Context) error
}

// Env is what director gives a component.
type Env struct {
	// Name is the component's name in the YAML.
	Name string
	// Log writes to director's log.
	Log *slog.Logger
	// Stdout is director's standard output.
	Stdout *os.File

	counters sync.Map // of *atomic.Uint64
}

// Counter returns a count of something that the plugin's users should know of, such as values that it had to
// change. director reports it under that name, in its status and its metrics.
func (e *Env) Counter(name string) *atomic.Uint64 {
	counter, _ := e.counters.LoadOrStore(name, new(atomic.Uint64))
	return counter.(*atomic.Uint64)
}

func (e *Env) takeCounts() map[string]uint64 {
	var counts map[string]uint64
	for name, counter := range e.counters.Range {
		if n := counter.(*atomic.Uint64).Swap(0); n > 0 {
			if counts == nil {
				counts = map[string]uint64{}
			}
			counts[pb.Text(name.(string))] += n
		}
	}
	return counts
}

type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// Fatalf returns an error that stops the component, because trying again cannot help. Its message should name
// the remedy. Every other error is retried for as long as it lasts.
func Fatalf(format string, args ...any) error { return fatalError{fmt.Errorf(format, args...)} }

// IsFatal reports whether err comes from Fatalf.
func IsFatal(err error) bool { return errors.As(err, new(fatalError)) }
