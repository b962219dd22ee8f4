package config

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"gopkg.in/yaml.v3"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Masked returns the whole config as one JSON object, with defaults filled in and a mask for each secret.
func (c *Config) Masked() []byte {
	var secrets Redactor
	secrets.Add(c.Secrets...)
	mask := func(text string) string {
		if text != "" && slices.Contains(c.Secrets, text) { // it may be too short for the redactor
			return settings.Mask
		}
		return secrets.Redact(maskURIs(text))
	}
	out := appendMasked([]byte(`{"director":`), gjson.ParseBytes(c.merged["director"][0]), mask)
	for _, section := range settings.Keys(Sections())[1:] {
		if entries := c.merged[section]; entries != nil {
			out = append(out, `,"`+section+`":[`...)
			for _, entry := range entries {
				out = append(appendMasked(out, gjson.ParseBytes(entry), mask), ',')
			}
			out[len(out)-1] = ']'
		}
	}
	return append(out, '}')
}

// MaskedYAML is Masked as users write it.
func (c *Config) MaskedYAML() (string, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(c.Masked(), &document); err != nil {
		return "", err
	}
	useBlockStyle(&document)
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(&document)
	return text.String(), err
}

func useBlockStyle(node *yaml.Node) {
	node.Style = 0
	for _, child := range node.Content {
		useBlockStyle(child)
	}
}

func appendMasked(dst []byte, value gjson.Result, mask func(string) string) []byte {
	switch {
	case value.Type == gjson.String:
		return rawbson.AppendQuoted(dst, []byte(mask(value.Str)))
	case value.Type != gjson.JSON && mask(value.Raw) != value.Raw:
		return rawbson.AppendQuoted(dst, []byte(settings.Mask))
	case value.Type != gjson.JSON:
		return append(dst, value.Raw...)
	}
	dst = append(dst, value.Raw[0])
	start := len(dst)
	for key, member := range value.ForEach {
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if value.IsObject() {
			dst = append(append(dst, key.Raw...), ':')
		}
		dst = appendMasked(dst, member, mask)
	}
	return append(dst, value.Raw[len(value.Raw)-1])
}
