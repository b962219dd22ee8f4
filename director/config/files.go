package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"
)

const maxFileBytes = 16 << 20

// Files returns the file at path, or every YAML file below it if it is a folder. It follows links, as Kubernetes
// needs, and leaves out what is hidden.
func Files(path string) ([]string, error) {
	var found []string
	var seen []fs.FileInfo
	var visit func(path string, named bool) error
	visit = func(path string, named bool) error {
		isYAML := slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(path)))
		info, err := os.Stat(path)
		switch {
		case err != nil && (named || isYAML):
			return err
		case err != nil:
			return nil
		case !info.IsDir():
			if named || isYAML {
				found = append(found, path)
			}
			return nil
		case slices.ContainsFunc(seen, func(other fs.FileInfo) bool { return os.SameFile(info, other) }):
			return nil
		}
		seen = append(seen, info)
		children, err := os.ReadDir(path)
		for _, child := range children {
			if err == nil && !strings.HasPrefix(child.Name(), ".") {
				err = visit(filepath.Join(path, child.Name()), false)
			}
		}
		return err
	}
	return found, visit(path, true)
}

// readLimited reads a file that a config is made of.
func readLimited(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFileBytes>>20)
	}
	return data, err
}

// textOf follows a byte order mark, as the YAML parser does, and leaves it out.
func textOf(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // it replaces what is invalid
	return string(text)
}

// file is one YAML file.
type file struct {
	path  string // as the user would name it
	dir   string // absolute
	lines []string
	// shown returns the lines that a problem may quote.
	shown func() []string
}

func (f *file) problem(line, column int, format string, args ...any) Problem {
	p := Problem{File: f.path, Line: line, Column: column, Message: fmt.Sprintf(format, args...)}
	if line >= 1 && line <= len(f.lines) {
		p.Source = f.shown()[line-1]
	}
	return p
}

func (f *file) problemAt(node *yaml.Node, format string, args ...any) Problem {
	return f.problem(node.Line, node.Column, format, args...)
}

// parseFile returns the root of each document, free of aliases and merge keys. It reads the file if data is nil.
func parseFile(path string, data []byte) (*file, []*yaml.Node, Problems) {
	f := &file{path: path}
	var err error
	if data == nil {
		data, err = readLimited(path)
	}
	if err == nil {
		f.dir, err = filepath.Abs(filepath.Dir(path))
	}
	if err != nil {
		return f, nil, Problems{f.problem(0, 0, "the file cannot be read (%v); check its name, size and permissions", err)}
	}
	f.lines = strings.Split(strings.NewReplacer("\uFEFF", "", "\r\n", "\n", "\r", "\n").Replace(textOf(data)), "\n")
	f.shown = sync.OnceValue(func() []string { return showable(f.lines) })
	var roots []*yaml.Node
	e := &expander{file: f}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return f, roots, e.problems
		} else if err != nil {
			return f, nil, Problems{f.syntaxProblem(err)}
		}
		root := e.expand(document.Content[0], 0)
		if e.exceeded {
			return f, nil, e.problems
		}
		roots = append(roots, root)
	}
}

var (
	syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
	oddSpace    = regexp.MustCompile(`(^ *-?|:)\x{A0}`)
)

func (f *file) syntaxProblem(err error) Problem {
	line, what := 1, err.Error()
	if match := syntaxError.FindStringSubmatch(what); match != nil {
		line, _ = strconv.Atoi("0" + match[1])
		line, what = max(line, 1), match[2]
	}
	remedy := `check the indentation here and just below, and put quotes around text that holds ": ", starts with one of { [ * & ! % @, or stands within brackets and holds one of , ? [ {`
	tabbed := slices.IndexFunc(f.lines, func(text string) bool { return strings.HasPrefix(strings.TrimLeft(text, " "), "\t") })
	switch {
	case strings.Contains(what, "UTF-8") || strings.Contains(what, "control characters"):
		remedy = "save the file as UTF-8"
	case strings.Contains(what, "max depth"):
		remedy = "nest less deeply"
	case strings.HasPrefix(what, "unknown anchor '"): // whose name may be a password that starts with *
		alias := "*" + strings.Split(what, "'")[1]
		line, what = 1+max(slices.IndexFunc(f.lines, func(text string) bool { return strings.Contains(text, alias) }), 0), "unknown anchor"
		remedy = "define the anchor above, in the same file, or put quotes around text that starts with *"
	case strings.HasPrefix(f.lines[min(line, len(f.lines))-1], "```"):
		remedy = "remove the lines with ```, which belong to Markdown"
	case slices.ContainsFunc(f.lines[:min(line+1, len(f.lines))], func(text string) bool { return oddSpace.MatchString(text) }):
		remedy = "replace the no-break spaces, which come with text copied from a web page, by plain ones"
	case tabbed >= 0 && (tabbed+1 == line || tabbed == line):
		line, remedy = tabbed+1, "indent with spaces, not tabs"
	}
	return f.problem(line, 1, "this is not valid YAML (%s); %s", what, remedy)
}
