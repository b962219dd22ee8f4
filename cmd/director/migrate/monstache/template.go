package monstache

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"text/template"

	m "github.com/datastream-director/datastream/cmd/director/migrate"
)

var (
	templateAction = regexp.MustCompile(`\{\{-?\s*(?:(?:if|with|range|index|or|printf)\s|\.\w)`)
	// printsVariable finds the actions that only print a variable.
	printsVariable = regexp.MustCompile(`(\{\{-?\s*)(?:index\s+\.\s+"(\w+)"|\.(\w+))(\s*-?\}\})`)
	templateFault  = regexp.MustCompile(`(?s)^template: config:(\d+)(?::\d+)?: (.*)`)
)

// render runs the file as a template over the environment. What it only prints stays a variable. It also
// returns the line of the file that each line comes from.
func render(im *m.Import, text string) (string, []int, error) {
	t := template.New("config").Funcs(template.FuncMap{"variable": m.Variable})
	var out boundedText
	_, err := t.Parse(printsVariable.ReplaceAllString(markLines(text), `${1}variable "${2}${3}"${4}`))
	if err == nil {
		err = t.Execute(&out, im.Env)
	}
	if err == nil {
		rendered, numbers := unmarkLines(out.String())
		return rendered, numbers, nil
	}
	at, what := m.Place{Source: im.File}, err.Error()
	if parts := templateFault.FindStringSubmatch(what); parts != nil {
		at.Line, _ = strconv.Atoi(parts[1])
		what = parts[2]
	}
	return "", nil, at.Errorf("this is not a valid template (%s); correct it, or add -- -tpl=false if the file is none", what)
}

var (
	// lineOrAction finds an action, or else the first character of a line that trimming would not take.
	lineOrAction = regexp.MustCompile(`(?s)\{\{.*?(?:\}\}|$)|\n\s*[^\s{]|\n\s*`)
	lineMark     = regexp.MustCompile(`\x00(\d+)\x00`)
)

// markLines writes each line's number into it, between characters that no file may hold.
func markLines(text string) string {
	number := 0
	return lineOrAction.ReplaceAllStringFunc("\n"+text, func(found string) string {
		if number += strings.Count(found, "\n"); found[0] == '{' || strings.TrimSpace(found) == "" {
			return found
		}
		content := strings.TrimLeft(found, " \t\n\f")
		return fmt.Sprintf("%s\x00%d\x00%s", found[:len(found)-len(content)], number, content)
	})[1:]
}

func unmarkLines(text string) (string, []int) {
	var numbers []int
	number := 0
	for line := range strings.SplitSeq(text, "\n") {
		if mark := lineMark.FindStringSubmatch(line); mark != nil {
			number, _ = strconv.Atoi(mark[1])
		} else {
			number++
		}
		numbers = append(numbers, number)
	}
	return lineMark.ReplaceAllString(text, ""), numbers
}

type boundedText struct{ strings.Builder }

func (b *boundedText) Write(data []byte) (int, error) {
	if b.Len()+len(data) > 4<<20 {
		return 0, errors.New("it makes more than 4 MiB")
	}
	return b.Builder.Write(data)
}
