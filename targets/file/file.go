// Package file is the target that appends JSON lines to a file or to standard output.
package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Settings are the properties of the target.
type Settings struct {
	Path     settings.Path `json:"path" required:"true" doc:"The file to append to, or - for standard output. Missing folders are made."`
	Envelope bool          `json:"envelope" default:"false" doc:"Wraps each body in an object with op, key, namespace and time, and writes deletes and drops too."`
}

// Plugin returns the file target.
func Plugin() sdk.Plugin {
	return sdk.NewTarget("file", "Appends each record to a file, or to standard output, as a line of JSON.", configure)
}

type target struct {
	env      *sdk.Env
	file     *logFile // nil for standard output
	envelope bool

	lines   []byte
	keyText []byte
}

func configure(s Settings, env *sdk.Env) (sdk.Target, settings.Problems) {
	var problems settings.Problems
	t := &target{env: env, envelope: s.Envelope}
	switch s.Path {
	case "":
		problems.Add("path", `path is empty; name a file, or "-" for standard output`)
	case "-", "/dev/stdout": // the plugin's own /dev/stdout is not director's
	default:
		t.file = &logFile{path: string(s.Path), log: env.Log}
	}
	return t, problems
}

func (t *target) Traits() *sdk.TargetTraits {
	traits := &sdk.TargetTraits{
		IgnoreDeletes: !t.envelope, IgnoreDrops: !t.envelope, Sequential: true,
		// Each write waits for the disk, so few large ones are best.
		BatchSize: 50_000, MaxBytes: 8 << 20,
	}
	if t.file == nil {
		// A pager may stop reading for any time, and a restart in mid-write would tear a line.
		traits.WriteLimitSeconds = 365 * 24 * 60 * 60
	}
	return traits
}

func (t *target) Check(context.Context) error {
	if t.file == nil {
		return nil
	}
	info, err := os.Stat(t.file.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err == nil && info.IsDir():
		err = fmt.Errorf("%s: %w", t.file.path, syscall.EISDIR)
	}
	return explain(err)
}

func (t *target) Write(_ context.Context, records []record.Record) ([]sdk.Failure, error) {
	var failures []sdk.Failure
	var encoder rawbson.JSONEncoder
	t.lines = t.lines[:0]
	for i := range records {
		lines, err := t.appendLine(t.lines, &records[i], &encoder)
		if err != nil {
			failures = append(failures, sdk.Reject(i, fmt.Sprintf("the body cannot be written as JSON (%v); correct it at the source", err)))
			continue
		}
		t.lines = lines
	}
	var err error
	if t.file == nil {
		_, err = t.env.Stdout.Write(t.lines)
	} else {
		err = t.file.append(t.lines)
	}
	if err != nil {
		return nil, explain(err)
	}
	t.env.Counter("nulled_values").Add(uint64(encoder.Nulled))
	return failures, nil
}

func (t *target) appendLine(dst []byte, r *record.Record, encoder *rawbson.JSONEncoder) ([]byte, error) {
	if !t.envelope {
		dst, err := r.EncodeJSON(dst, encoder)
		return append(dst, '\n'), err
	}
	dst = append(append(append(dst, `{"op":"`...), r.Op.String()...), `","key":`...)
	if len(r.Key) == 0 {
		dst = append(dst, "null"...)
	} else {
		t.keyText = r.Key.AppendText(t.keyText[:0])
		dst = rawbson.AppendQuoted(dst, t.keyText)
	}
	dst = rawbson.AppendQuoted(append(dst, `,"namespace":`...), []byte(r.Namespace))
	dst, _ = rawbson.AppendDateText(append(dst, `,"time":"`...), r.Time)
	dst, err := r.EncodeJSON(append(dst, `","body":`...), encoder)
	return append(dst, "}\n"...), err
}

// explain stops the target for what will not pass by itself. A full disk may, so it is retried.
func explain(err error) error {
	switch {
	case errors.Is(err, syscall.EPIPE):
		return sdk.Fatalf("the program that read the output has ended (%w); keep it reading, or write to a file", err)
	case errors.Is(err, syscall.EISDIR), errors.Is(err, syscall.ENOTDIR):
		return sdk.Fatalf("path cannot be a file (%w); name a file in a folder", err)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return sdk.Fatalf("the file cannot be written (%w); give director's user write access, or choose another path", err)
	}
	return err
}
