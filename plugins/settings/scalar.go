package settings

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/datastream-director/datastream/plugins/rawbson"
)

func (c *Conformer) scalar(field string, node *yaml.Node, s *Schema) {
	text, err := c.scalarJSON(node, s)
	switch {
	case err == nil:
		c.out = append(c.out, text...)
	case isNull(node):
		c.refuse(field, "%s is empty; give it a value or remove it", label(field))
	default:
		c.refuse(field, "%s %q %v", label(field), node.Value, err)
	}
}

// scalarJSON returns a single value as JSON. Its errors follow the field's name and value in a sentence.
func (c *Conformer) scalarJSON(node *yaml.Node, s *Schema) (string, error) {
	text := strings.TrimSpace(node.Value)
	switch {
	case s.Format == FormatDuration:
		var d Duration
		if err := d.UnmarshalText([]byte(text)); err != nil {
			return "", err
		}
		return quote(d.String()), within(d.Seconds(), s, "s")
	case s.Format == FormatSize:
		size, err := parseSize(text)
		if err != nil {
			return "", err
		}
		return strconv.FormatInt(int64(size), 10), within(float64(size), s, " bytes")
	case s.Type == "boolean":
		return booleanJSON(text)
	case s.Type == "integer":
		n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
		if err != nil {
			return "", errors.New("is not a whole number; write digits only")
		}
		return strconv.FormatInt(n, 10), within(float64(n), s, "")
	case s.Type == "number":
		f, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return "", errors.New("is not a number; write it like 2 or 0.5")
		}
		return strconv.FormatFloat(f, 'g', -1, 64), within(f, s, "")
	case s.Type == "string":
		return c.stringJSON(node, s)
	}
	return untypedJSON(node)
}

func (c *Conformer) stringJSON(node *yaml.Node, s *Schema) (string, error) {
	text := node.Value
	switch {
	case isNull(node):
		return "", errors.New("is empty")
	case len(s.Enum) > 0:
		choices := make([]string, len(s.Enum))
		for i, choice := range s.Enum {
			choices[i] = fmt.Sprint(choice)
		}
		i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, text) })
		if i < 0 {
			return "", errors.New("is not allowed; " + Suggest(text, choices))
		}
		text = choices[i]
	case s.Format == FormatPath && text != "" && text != "-" && !filepath.IsAbs(text) && !strings.Contains(text, "-----BEGIN ") && !strings.Contains(text, "://"):
		text = filepath.Join(c.Dir, text)
	}
	return quote(text), nil
}

func booleanJSON(text string) (string, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return "true", nil
	case "false", "no", "off":
		return "false", nil
	}
	return "", errors.New("is not a switch; write true or false")
}

// untypedJSON keeps the type that YAML gave a value and, for a number, its digits.
func untypedJSON(node *yaml.Node) (string, error) {
	switch node.ShortTag() {
	case "!!null":
		return "null", nil
	case "!!bool":
		return booleanJSON(node.Value)
	case "!!int", "!!float":
		if json.Valid([]byte(node.Value)) {
			return node.Value, nil
		}
		return "", errors.New("is an ambiguous number; write it in plain decimal digits, or in quotes for text")
	}
	return quote(node.Value), nil
}

func within(n float64, s *Schema, unit string) error {
	if least, err := s.Minimum.Float64(); err == nil && n < least {
		return fmt.Errorf("is too small; use %s%s or more", s.Minimum, unit)
	}
	if most, err := s.Maximum.Float64(); err == nil && n > most {
		return fmt.Errorf("is too large; use %s%s or less", s.Maximum, unit)
	}
	return nil
}

func quote(text string) string { return string(rawbson.AppendQuoted(nil, []byte(text))) }
