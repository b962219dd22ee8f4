package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	referenceStart = regexp.MustCompile(`\$\$?(secret|file)?\{`)
	variableName   = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// errAbsent marks a variable, secret or file that is not on this machine.
	errAbsent = errors.New("")
)

// resolve replaces the variables, secrets and files in a value. What they hold is never searched for more.
func (l *loader) resolve(text string, in *file) (string, error) {
	var resolved strings.Builder
	for {
		at := referenceStart.FindStringSubmatchIndex(text)
		if at == nil {
			return resolved.String() + text, nil
		}
		resolved.WriteString(text[:at[0]])
		opening, rest := text[at[0]:at[1]], text[at[1]:]
		if strings.HasPrefix(opening, "$$") {
			resolved.WriteString(opening[1:])
			text = rest
			continue
		}
		end := closingBrace(rest)
		if end < 0 {
			return "", fmt.Errorf(`%s has no "}" after it; close it, or write $${ for the text ${`, opening)
		}
		value, err := l.lookUp(opening, rest[:end], in)
		if err != nil {
			return "", err
		}
		resolved.WriteString(value)
		text = rest[end+1:]
	}
}

// Escape returns the value that stands for just this text, whatever in it looks like a variable, secret or file.
func Escape(text string) string {
	return referenceStart.ReplaceAllStringFunc(text, func(opening string) string { return "$" + opening })
}

// closingBrace passes over pairs of braces, since a default may hold a template.
func closingBrace(text string) int {
	depth := 0
	for i, c := range text {
		switch {
		case c == '{':
			depth++
		case c == '}' && depth == 0:
			return i
		case c == '}':
			depth--
		}
	}
	return -1
}

func (l *loader) lookUp(opening, inner string, in *file) (string, error) {
	switch opening {
	case "$secret{":
		if !filepath.IsLocal(inner) {
			return "", fmt.Errorf("$secret{%s} names no file within secrets_dir; use a plain name, or $file{path}", inner)
		}
		secret, err := l.readValue(filepath.Join(string(l.config.SecretsDir), inner))
		l.config.Secrets = append(l.config.Secrets, secret)
		return secret, err
	case "$file{":
		if !filepath.IsAbs(inner) {
			inner = filepath.Join(in.dir, inner)
		}
		return l.readValue(inner)
	}
	name, fallback, hasFallback := strings.Cut(inner, ":-")
	if !variableName.MatchString(name) {
		return "", errors.New("this is not a variable; write ${NAME} or ${NAME:-default}, or $${ for the text ${")
	}
	switch value, set := os.LookupEnv(name); {
	case strings.Count(fallback, ":-") > maxDepth:
		return "", fmt.Errorf("the default of %s holds more than %d other defaults; use fewer", name, maxDepth)
	case value == "" && hasFallback:
		return l.resolve(fallback, in)
	case !set:
		return "", fmt.Errorf("%wthe environment variable %s is not set; set it, or give a default as in ${%s:-value}", errAbsent, name, name)
	default:
		return value, nil
	}
}

// readValue leaves out the mark and the line end that editors add.
func (l *loader) readValue(path string) (string, error) {
	l.config.Watched = append(l.config.Watched, path)
	data, err := readLimited(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%wthere is no file %s; create it, or correct the name", errAbsent, path)
	} else if err != nil {
		return "", fmt.Errorf("the file cannot be read (%w); check its size and permissions", err)
	}
	return strings.TrimRight(textOf(data), "\r\n"), nil
}
