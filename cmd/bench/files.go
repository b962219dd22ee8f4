package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// A fileCopy runs JSON lines from one file to another, with and without a set.
type fileCopy struct {
	lines int
	from  string
}

func (f fileCopy) prepare(_ context.Context, l *lab) ([]contender, error) {
	dir, err := l.tempDir()
	if err != nil {
		return nil, err
	}
	f.lines, f.from = l.scaled(f.lines), filepath.Join(dir, "orders.jsonl")
	if err := writeLines(f.from, medium, f.lines); err != nil {
		return nil, err
	}
	return []contender{f.contender(l, "one set", "audited"), f.contender(l, "no pipeline", "")}, nil
}

// contender sets the given field on the way, if there is one.
func (f fileCopy) contender(l *lab, name, field string) contender {
	return contender{name: name, absent: l.director == "", run: func(ctx context.Context, l *lab) (result, error) {
		dir, err := l.tempDir()
		if err != nil {
			return result{}, err
		}
		to := filepath.Join(dir, "copy.jsonl")
		cmd, err := directorCommand(l, "files.yaml", struct{ From, To, Set string }{f.from, to, field}, "--once")
		if err != nil {
			return result{}, err
		}
		r, err := l.observe(ctx, cmd, itsExit)
		if err != nil {
			return result{}, err
		}
		if r.documents, err = countLines(to, field); err == nil && r.documents != f.lines {
			err = fmt.Errorf("%d of %d lines arrived as they should", r.documents, f.lines)
		}
		return r, err
	}}
}

// writeLines writes documents as JSON lines. They repeat, because
// encoding each afresh would take longer than all the runs.
func writeLines(path string, s shape, count int) error {
	distinct := make([][]byte, min(count, 10_000))
	for n := range distinct {
		line, err := bson.MarshalExtJSON(s.document(n), false, false)
		if err != nil {
			return err
		}
		line = append(line, '\n')
		distinct[n] = line
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	for n := range count {
		_, _ = out.Write(distinct[n%len(distinct)]) // Flush reports the error
	}
	return errors.Join(out.Flush(), file.Sync(), file.Close())
}

// countLines counts the lines of a file that contain text.
func countLines(path, text string) (int, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	count, wanted := 0, []byte(text)
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		if bytes.Contains(lines.Bytes(), wanted) {
			count++
		}
	}
	return count, lines.Err()
}
