package script

import (
	"context"
	"log/slog"
	"strings"

	"github.com/dop251/goja"
)

// A script that logs each document of a copy must not fill the disk.
const (
	logLinesPerSecond = 10
	logBurst          = 100
)

func (m *machine) console() *goja.Object {
	console := m.NewObject()
	for name, level := range map[string]slog.Level{
		"debug": slog.LevelDebug, "trace": slog.LevelDebug, "log": slog.LevelInfo, "info": slog.LevelInfo, "dir": slog.LevelInfo,
		"warn": slog.LevelWarn, "error": slog.LevelError,
	} {
		_ = console.Set(name, func(call goja.FunctionCall) goja.Value { // a new object takes any property
			m.log(level, call.Arguments)
			return goja.Undefined()
		})
	}
	return console
}

// log is silent while the top level runs, which it does for lint and for each interpreter.
func (m *machine) log(level slog.Level, values []goja.Value) {
	if m.item == nil || !m.item.Log().Enabled(context.Background(), level) || !m.script.logLimit.Allow() {
		return
	}
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = m.show(v)
	}
	m.item.Log().Log(context.Background(), level, "a script says", "script", m.script.name, "text", shorten(strings.Join(texts, " ")))
}

func (m *machine) show(v goja.Value) string {
	if object, ok := v.(*goja.Object); ok && (object.ClassName() == "Object" || object.ClassName() == "Array") {
		if text, err := object.MarshalJSON(); err == nil {
			return string(text)
		}
	}
	return v.String()
}
