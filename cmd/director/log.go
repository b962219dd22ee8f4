package main

import (
	"io"
	"log/slog"

	"github.com/datastream-director/datastream/director/config"
)

// newLogger returns a logger that masks secrets in all that it is given.
func newLogger(w io.Writer, format, level string, secrets *config.Redactor) *slog.Logger {
	var least slog.Level
	_ = least.UnmarshalText([]byte(level)) // the flag allows only slog's levels
	options := &slog.HandlerOptions{Level: least, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if kind := a.Value.Kind(); kind == slog.KindString || kind == slog.KindAny && a.Key != slog.LevelKey {
			text := a.Value.String()
			if masked := secrets.Redact(text); masked != text {
				a.Value = slog.StringValue(masked)
			}
		}
		return a
	}}
	if format == "json" {
		return slog.New(slog.NewJSONHandler(inertJSON{w}, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
