// Package scaffold writes the Go module of a new plugin.
package scaffold

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"text/template"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/settings"
)

//go:embed templates
var templates embed.FS

// A name becomes part of a path, a module's name, Go source and YAML, and these characters are plain in all.
var plainName = regexp.MustCompile(`^[a-z]([a-z0-9_-]{0,62}[a-z0-9])?$`)

// Plugin is a plugin to write.
type Plugin struct{ Kind, Name string }

// Validate reports a kind or a name that no plugin can have.
func (p Plugin) Validate() error {
	switch {
	case !slices.Contains(pb.Kinds(), p.Kind):
		return fmt.Errorf("%q is no kind of plugin; %s", p.Kind, settings.Suggest(p.Kind, pb.Kinds()))
	case !plainName.MatchString(p.Name):
		return fmt.Errorf("%q cannot name a plugin; use up to 64 small letters and digits, with a letter first and - or _ between words", p.Name)
	}
	return nil
}

// Module is the name of the plugin's folder, module and binary.
func (p Plugin) Module() string { return "director-" + p.Kind + "-" + p.Name }

// Write makes the module in a new folder within parent. After an error no folder is left.
func (p Plugin) Write(ctx context.Context, parent string, sdk SDK) error {
	if err := p.Validate(); err != nil {
		return err
	}
	dir := filepath.Join(parent, p.Module())
	if err := os.Mkdir(dir, 0o755); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s is there already; move it away, or choose another name", dir)
	} else if err != nil {
		return err
	}
	err := p.writeSources(dir)
	if err == nil {
		err = sdk.writeModule(ctx, dir, p.Module())
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	return nil
}

func (p Plugin) writeSources(dir string) error {
	all, err := template.ParseFS(templates, "templates/*")
	if err != nil {
		return err
	}
	for file, source := range map[string]string{
		"main.go": p.Kind + ".go", "main_test.go": "test.go", "README.md": "README.md", "director.yaml": "director.yaml",
	} {
		var text bytes.Buffer
		if err := all.ExecuteTemplate(&text, source+".tmpl", p); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, file), text.Bytes(), 0o644); err != nil {
			return err
		}
	}
	if p.Kind == pb.KindInput {
		return nil
	}
	return os.WriteFile(filepath.Join(dir, "events.jsonl"), []byte(`{"message":"hello"}`+"\n"), 0o644)
}
