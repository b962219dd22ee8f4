// Package file is the input that reads local files.
package file

import (
	"context"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/datastream-director/datastream/plugins/codec"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Settings are the properties of the input.
type Settings struct {
	Path   settings.Path `json:"path" required:"true" doc:"A file, or a glob such as logs/**/*.jsonl. Matching files are read in the order of their names."`
	Follow bool          `json:"follow" doc:"Waits for new lines and new files, through rotation and truncation."`
	codec.Settings
}

// Plugin returns the file input.
func Plugin() sdk.Plugin {
	return sdk.NewInput("file", "Reads files of JSON, CSV or text, and resumes where it stopped.", configure)
}

type input struct {
	namespace string
	glob      string
	follow    bool
	multiline bool
	codec     *codec.Codec
	env       *sdk.Env
	matched   atomic.Bool
	saidEmpty sync.Once
}

func configure(s Settings, env *sdk.Env) (sdk.Input, settings.Problems) {
	decoder, problems := codec.New(s.Settings)
	switch _, pattern := splitGlob(string(s.Path)); {
	case s.Path == "":
		problems.Add("path", "path is empty; name a file, or a glob such as logs/*.jsonl")
	case s.Path == "-":
		problems.Add("path", "standard input cannot be read again after a crash; save it to a file and name that")
	case !doublestar.ValidatePattern(pattern):
		problems.Add("path", `path is not a valid glob; close each [ and {, or put \ before one that is part of a name`)
	}
	return &input{namespace: env.Name, glob: string(s.Path), follow: s.Follow, multiline: s.Codec == codec.Multiline, codec: decoder, env: env}, problems
}

func (in *input) Traits() *sdk.InputTraits { return &sdk.InputTraits{Follows: in.follow} }

// Check asks for a match only once, because files may be cleared away after they were read.
func (in *input) Check(context.Context) error {
	if in.matched.Load() {
		return nil
	}
	_, err := in.match(false)
	in.matched.Store(err == nil)
	return err
}

// match demands a file, unless the input follows, or may find one in its folder at a later tick.
func (in *input) match(last bool) ([]listing, error) {
	files, err := match(in.glob)
	if err != nil || len(files) > 0 || in.follow {
		return files, err
	}
	folder, pattern := doublestar.SplitPattern(in.glob)
	if _, err := os.Stat(folder); err != nil || last || !strings.ContainsAny(pattern, "*?[{") {
		return nil, sdk.Fatalf("no file matches %s; correct path, which starts at the folder of the YAML file unless it is absolute", in.glob)
	}
	in.saidEmpty.Do(func() { in.env.Log.Warn("no file matches path yet", "path", in.glob) })
	return nil, nil
}

func (in *input) Read(ctx context.Context, start *sdk.Start, emit sdk.Emit) error {
	r := &reader{input: in, emit: emit}
	if in.follow {
		return r.followFiles(ctx, start)
	}
	return r.readFiles(ctx, start)
}
