package process

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
	"golang.org/x/time/rate"
)

// output passes what a plugin logs or prints to director's log, and keeps enough to explain a crash.
type output struct {
	log     *slog.Logger
	printed *rate.Limiter

	mu       sync.Mutex
	last     string
	panicked bool
}

func newOutput(log *slog.Logger) *output {
	const linesPerSecond, burst = 5, 100
	return &output{log: log, printed: rate.NewLimiter(linesPerSecond, burst)}
}

func (o *output) line(line []byte) {
	var level slog.Level
	if entry := gjson.ParseBytes(line); entry.IsObject() && level.UnmarshalText([]byte(entry.Get(slog.LevelKey).Str)) == nil {
		var attrs []slog.Attr
		for key, value := range entry.ForEach {
			if key.Str != slog.TimeKey && key.Str != slog.LevelKey && key.Str != slog.MessageKey {
				attrs = append(attrs, slog.Any(key.Str, value.Value()))
			}
		}
		o.log.LogAttrs(context.Background(), level, entry.Get(slog.MessageKey).Str, attrs...)
		return
	}
	text := strings.TrimSpace(string(line))
	if text == "" {
		return
	}
	o.mu.Lock()
	if !o.panicked {
		o.last, o.panicked = text, strings.HasPrefix(text, "panic: ") || strings.HasPrefix(text, "fatal error: ")
	}
	if o.panicked {
		level = slog.LevelDebug // a stack trace, whose first line the error will carry
	}
	o.mu.Unlock()
	if o.printed.Allow() {
		o.log.Log(context.Background(), level, "plugin printed", "text", text)
	}
}

// lastWords returns the start of a panic or else the last line printed, to end an error's message with.
func (o *output) lastWords() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.last == "" {
		return ""
	}
	return "; its last output: " + o.last
}

func (o *output) writer() io.Writer { return &lineWriter{output: o} }

type lineWriter struct {
	output  *output
	partial []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	const longestLine = 16 << 10
	for piece := range bytes.Lines(data) {
		w.partial = append(w.partial, piece[:min(len(piece), longestLine-len(w.partial))]...)
		if piece[len(piece)-1] == '\n' {
			w.output.line(w.partial)
			w.partial = w.partial[:0]
		}
	}
	return len(data), nil
}
