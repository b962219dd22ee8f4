// Package logging writes director's log: to a console or a rotated file, and to a GELF server.
package logging

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/datastream-director/datastream/director/config"
)

// Output is where the log goes.
type Output struct {
	json    bool
	secrets *config.Redactor
	lines   io.Writer
	file    *lumberjack.Logger
	gelf    *gelfSender
}

// Open returns the output that the settings describe. The console gets the lines unless a file does.
func Open(s config.LogSettings, console io.Writer, secrets *config.Redactor) (*Output, error) {
	o := &Output{json: s.Format == "json", secrets: secrets, lines: console}
	if s.File != "" {
		const mebibyte, day = 1 << 20, 24 * time.Hour
		o.file = &lumberjack.Logger{
			Filename: string(s.File), MaxBackups: s.MaxFiles, Compress: s.Compress,
			MaxSize: int((s.MaxSize + mebibyte - 1) / mebibyte), MaxAge: int((s.MaxAge.Duration + day - 1) / day),
		}
		// Lumberjack would rename a folder or a device to make way for its file.
		if info, err := os.Stat(o.file.Filename); err == nil && !info.Mode().IsRegular() {
			return nil, fmt.Errorf("the log file %s is a folder or a device; set director.log.file to a file's name, or remove it", s.File)
		}
		if _, err := o.file.Write(nil); err != nil {
			return nil, fmt.Errorf("open the log file: %w; correct director.log.file, or its permissions", err)
		}
		o.lines = fallback{o.file, console}
	}
	if network, address := s.GELFAddress(); network != "" {
		o.gelf = startGELF(network, address, slog.New(o.lineHandler(slog.LevelInfo)))
	}
	return o, nil
}

// Logger returns a logger that masks secrets in all that it is given. Level is one of slog's names.
func (o *Output) Logger(level string) *slog.Logger {
	var least slog.Level
	_ = least.UnmarshalText([]byte(level)) // the flag and the setting allow no other
	if o.gelf == nil {
		return slog.New(o.lineHandler(least))
	}
	return slog.New(slog.NewMultiHandler(o.lineHandler(least), gelfHandler(o.gelf, least, o.mask)))
}

func (o *Output) lineHandler(least slog.Level) slog.Handler {
	options := &slog.HandlerOptions{Level: least, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr { return o.mask(a) }}
	if o.json {
		return slog.NewJSONHandler(InertJSON(o.lines), options)
	}
	return slog.NewTextHandler(o.lines, options)
}

func (o *Output) mask(a slog.Attr) slog.Attr {
	if kind := a.Value.Kind(); kind == slog.KindString || kind == slog.KindAny && a.Key != slog.LevelKey {
		text := a.Value.String()
		if masked := o.secrets.Redact(text); masked != text {
			a.Value = slog.StringValue(masked)
		}
	}
	return a
}

// Close gives the last lines a moment to reach the GELF server.
func (o *Output) Close() {
	if o.gelf != nil {
		o.gelf.close()
	}
	if o.file != nil {
		o.file.Close()
	}
}

// fallback keeps the lines that a file does not take, as when its disk is full.
type fallback struct{ first, second io.Writer }

func (f fallback) Write(line []byte) (int, error) {
	if n, err := f.first.Write(line); err == nil {
		return n, nil
	}
	return f.second.Write(line)
}
