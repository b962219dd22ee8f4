// Package file is the input that reads files of JSON lines.
package file

import (
	"context"
	"sync/atomic"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Settings are the properties of the input.
type Settings struct {
	Path         settings.Path `json:"path" required:"true" doc:"A file, or a glob such as logs/**/*.jsonl. Matching files are read in the order of their names."`
	MaxLineBytes settings.Size `json:"max_line_bytes" default:"16MiB" min:"1024" max:"134217728" doc:"A longer line becomes a dead letter."`
}

// Plugin returns the file input.
func Plugin() sdk.Plugin {
	return sdk.NewInput("file", "Reads files of JSON lines, and resumes where it stopped.", configure)
}

type input struct {
	namespace string
	glob      string
	maxLine   int
	env       *sdk.Env
	matched   atomic.Bool
}

func configure(s Settings, env *sdk.Env) (sdk.Input, settings.Problems) {
	var problems settings.Problems
	switch _, pattern := splitGlob(string(s.Path)); {
	case s.Path == "":
		problems.Add("path", "path is empty; name a file, or a glob such as logs/*.jsonl")
	case s.Path == "-":
		problems.Add("path", "standard input cannot be read again after a crash; save it to a file and name that")
	case !doublestar.ValidatePattern(pattern):
		problems.Add("path", `path is not a valid glob; close each [ and {, or put \ before one that is part of a name`)
	}
	return &input{namespace: env.Name, glob: string(s.Path), maxLine: int(s.MaxLineBytes), env: env}, problems
}

// Check asks for a match only once, because files may be cleared away after they were read.
func (in *input) Check(context.Context) error {
	if in.matched.Load() {
		return nil
	}
	_, err := match(in.glob)
	in.matched.Store(err == nil)
	return err
}

func (in *input) Read(ctx context.Context, start *sdk.Start, emit sdk.Emit) error {
	files, err := match(in.glob)
	if err != nil {
		return err
	}
	r := &reader{input: in, emit: emit, progress: sdk.Progress{Bytes: true}}
	for _, f := range files {
		r.progress.Total += f.size
	}
	if err := emit(sdk.Batch{Positions: vanished(start.Positions)}); err != nil {
		return err
	}
	for _, f := range files {
		done := r.progress.Done + f.size
		if err := r.readFile(ctx, f, start.Positions[positionKey(f.path)]); err != nil {
			return err
		}
		r.progress.Done = done
	}
	return emit(sdk.Batch{Progress: r.progressAt(0)})
}
