package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/datastream-director/datastream/plugins/codec"
	"github.com/datastream-director/datastream/plugins/filesystem"
	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
)

// A reader turns one file after another into batches.
type reader struct {
	*input
	emit sdk.Emit
	// progress is nil while following. Its Done counts the files before this one.
	progress *sdk.Progress
}

// An openFile is a file with its position, and the key under which that is stored.
type openFile struct {
	*os.File
	path, key string
	at        position
}

// A pass is one reading of a file, from its position up to a size.
type pass struct {
	size, modified int64
	// trusting verifies only the last bytes before the position, for a file that has been open all along.
	trusting bool
	growing  bool
}

// open returns nil for a file that has gone.
func (r *reader) open(path string) (*os.File, error) {
	file, err := filesystem.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		r.env.Log.Warn("the file was removed before it could be read", "path", path)
		return nil, nil
	}
	return file, explain(path, err)
}

func (r *reader) readFiles(ctx context.Context, start *sdk.Start) error {
	positions := start.Positions
	files, err := r.match(start.Once)
	if err != nil {
		return err
	}
	r.progress = &sdk.Progress{Bytes: true}
	for _, f := range files {
		r.progress.Total += f.size
	}
	if err := r.emit(sdk.Batch{Positions: vanished(positions)}); err != nil {
		return err
	}
	for _, f := range files {
		if err := r.readFile(ctx, f, parsePosition(positions[positionKey(f.path)])); err != nil {
			return err
		}
		r.progress.Done += f.size
	}
	return r.emit(sdk.Batch{Progress: r.progressAt(0)})
}

func (r *reader) readFile(ctx context.Context, f listing, at position) error {
	file, err := r.open(f.path)
	if file == nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || at.covers(info) {
		return err
	}
	return r.read(ctx, &openFile{file, f.path, positionKey(f.path), at}, pass{size: f.size, modified: settledTime(info)})
}

func (r *reader) read(ctx context.Context, f *openFile, p pass) error {
	err := r.decode(ctx, f, p)
	if errors.Is(err, codec.ErrChanged) {
		r.env.Log.Warn("the file was replaced or truncated, so it is read from its start", "path", f.path)
		if f.at.Mark = (codec.Mark{}); r.follow {
			f.at.Generation++
		}
		err = r.decode(ctx, f, p)
	}
	if refusal, ok := errors.AsType[*codec.Refusal](err); ok {
		return sdk.Fatalf("%w", refusal)
	}
	return err
}

func (r *reader) decode(ctx context.Context, f *openFile, p pass) error {
	source := codec.Source{
		Name: f.path, Identity: f.path, Namespace: r.namespace, Growing: p.growing,
		Meta: append(rawbson.AppendQuoted([]byte(`{"path":`), []byte(f.path)), '}'),
	}
	if f.at.Generation > 0 {
		source.Identity = fmt.Sprintf("%s\x00%d", f.path, f.at.Generation)
	}
	if p.trusting {
		source.Start = f.at.Restart()
	}
	section := io.NewSectionReader(f, source.Start, max(0, p.size-source.Start))
	source.Reader = section
	return r.codec.Decode(ctx, source, f.at.Mark, func(records []record.Record, at codec.Mark, last bool) error {
		if f.at.Mark, f.at.Size, f.at.Modified = at, 0, 0; last {
			f.at.Size, f.at.Modified = p.size, p.modified
		}
		done, _ := section.Seek(0, io.SeekCurrent) // cannot fail
		return r.emit(sdk.Batch{Records: records, Positions: map[string][]byte{f.key: f.at.stored()}, Progress: r.progressAt(done)})
	})
}

func (r *reader) progressAt(offset int64) *sdk.Progress {
	if r.progress == nil {
		return nil
	}
	return &sdk.Progress{Done: r.progress.Done + offset, Total: r.progress.Total, Bytes: true}
}
