package migrate

import (
	"regexp"
	"strings"

	"github.com/datastream-director/datastream/director/config"
)

// A setting's text holds its variables between two characters that Unicode reserves for such use. So they survive
// when text is joined, and are told from text that only looks like one.
const variableStart, variableEnd = "\uFDD0", "\uFDD1"

var variableInText = regexp.MustCompile(variableStart + `(\w+)(:-[^` + variableEnd + `]*)?` + variableEnd)

// Variable returns the text that stands for a variable of the environment.
func Variable(name string) string { return variableStart + name + variableEnd }

// VariableOr is Variable with a default.
func VariableOr(name, fallback string) string { return Variable(name + ":-" + fallback) }

// spell writes text as a value of a config.
func spell(text string) string {
	var spelled strings.Builder
	done := 0
	for _, at := range variableInText.FindAllStringSubmatchIndex(text, -1) {
		spelled.WriteString(config.Escape(text[done:at[0]]) + "${" + text[at[2]:at[3]] + config.Escape(text[at[3]:at[1]-len(variableEnd)]) + "}")
		done = at[1]
	}
	return spelled.String() + config.Escape(text[done:])
}

// unspellable finds a variable after a dollar sign, which would read as an escape, or with a brace in its default.
var unspellable = regexp.MustCompile(`\$` + variableStart + `|` + variableStart + `[^` + variableEnd + `]*[{}]`)

// resolve returns text as the environment makes it, and the name of a variable that has no value, if any.
func (im *Import) resolve(text string) (resolved, unset string) {
	resolved = variableInText.ReplaceAllStringFunc(text, func(variable string) string {
		parts := variableInText.FindStringSubmatch(variable)
		value, set := im.Env[parts[1]]
		if value == "" && parts[2] != "" {
			return parts[2][len(":-"):]
		}
		if !set {
			unset = parts[1]
		}
		return value
	})
	return resolved, unset
}

// Now returns text from a setting as the environment makes it, for a place where no variable can stand.
func (im *Import) Now(text string) string {
	now, unset := im.resolve(text)
	if unset != "" {
		im.Gap(Place{Source: im.File}, "the variable %s is not set; set it, and import again", unset)
	}
	return now
}
