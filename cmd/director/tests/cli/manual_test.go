package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

// files returns the text of the repository's files that match, by their paths.
func files(t *testing.T, patterns ...string) map[string]string {
	all := map[string]string{}
	for _, pattern := range patterns {
		for _, path := range e2e.Must(filepath.Glob(root + pattern))(t) {
			all[strings.TrimPrefix(path, root)] = string(e2e.Must(os.ReadFile(path))(t))
		}
	}
	return all
}

var yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

// examples returns all YAML in the manual, but for that of the reference, which is run where it is generated.
func examples(t *testing.T) map[string]string {
	all := files(t, "docs/examples/*.yaml", "cmd/director/starter.yaml")
	for path, page := range files(t, "README.md", "docs/*.md") {
		for i, block := range yamlBlock.FindAllStringSubmatch(page, -1) {
			all[fmt.Sprint(path, " ", i+1)] = block[1]
		}
	}
	return all
}

// complete makes a config of a fragment, which is a list of steps or some sections of a config.
func complete(t *testing.T, text string) string {
	if strings.HasPrefix(text, "- ") {
		text = "pipelines:\n- name: steps\n  processors:\n  " + strings.ReplaceAll(text, "\n", "\n  ") + "\n"
	}
	type named []struct{ Name string }
	var has struct{ Inputs, Pipelines, Targets, Routes named }
	e2e.Check(t, yaml.Unmarshal([]byte(text), &has))
	if has.Routes != nil {
		return text
	}
	list := func(section string, items named, standIn string) string {
		names := make([]string, len(items))
		for i, item := range items {
			names[i] = item.Name
		}
		if len(items) == 0 && standIn != "" {
			text += fmt.Sprintf("%s: [{name: %s, type: file, properties: {path: %[2]s.jsonl}}]\n", section, standIn)
			names = []string{standIn}
		}
		return fmt.Sprintf("%s: [%s]", section, strings.Join(names, ", "))
	}
	parts := []string{list("inputs", has.Inputs, "in"), list("pipelines", has.Pipelines, ""), list("targets", has.Targets, "out")}
	return text + "routes: [{name: all, " + strings.Join(parts, ", ") + "}]\n"
}

func validate(t *testing.T, schema *jsonschema.Schema, text string) error {
	var document map[string]any
	e2e.Check(t, yaml.Unmarshal([]byte(text), &document))
	return schema.Validate(document)
}

var lintProblem = regexp.MustCompile(`(?m)^director\.yaml:.*`)

func TestEveryExamplePassesLintItsTestsAndTheSchema(t *testing.T) {
	schema, all := e2e.Must(jsonschema.NewCompiler().Compile(root+"schemas/director.schema.json"))(t), examples(t)
	if len(all) < 25 {
		t.Errorf("only %d examples were found", len(all))
	}
	for name, text := range all {
		t.Run(name, func(t *testing.T) {
			text := complete(t, text)
			p := suite.Project(t, "%s", text)
			if strings.Contains(text, "plugins/director-") { // it may lack only the plugins that it names
				for _, problem := range lintProblem.FindAllString(p.Run(2, "lint", "--no-secrets").Output(), -1) {
					if missing := regexp.MustCompile(`unknown (?:\w+ type|processor) "(\w+)"`).FindStringSubmatch(problem); missing == nil || !strings.Contains(text, "-"+missing[1]) {
						t.Error(problem)
					}
				}
				return
			}
			if p.Run(0, "lint", "--strict", "--no-secrets"); strings.Contains(text, "\ntests:") {
				p.Run(0, "test", "--no-secrets")
			}
			e2e.Check(t, validate(t, schema, text))
		})
	}
	for _, slip := range [][2]string{{"namespaces:", "namespace:"}, {"ignore_missing", "ignore_mising"}, {"- drop", "- dorp"}, {"true", "maybe"}} {
		if validate(t, schema, strings.Replace(all["cmd/director/starter.yaml"], slip[0], slip[1], 1)) == nil {
			t.Errorf("the schema lets %s pass", slip[1])
		}
	}
}

var (
	codeBlock   = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")
	inlineCode  = regexp.MustCompile("`([^`]+)`")
	commandLine = regexp.MustCompile(`(?m)(?:^|\$ |\| |bin/)director ([a-z][a-z-]*)(?: ([a-z]+)(?: |$))?([^|#\n]*)`)
	flagName    = regexp.MustCompile(`--[a-z-]+`)
)

func TestEveryCommandAndFlagInTheManualExists(t *testing.T) {
	p, helps := suite.Project(t, ""), map[string]string{}
	help := func(command string) string {
		if helps[command] == "" {
			helps[command] = p.Run(0, append(strings.Fields(command), "--help")...).Stdout
		}
		return helps[command]
	}
	for path, page := range files(t, "*.md", "docs/*.md") {
		var code []string
		for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
			if block[1] == "sh" || block[1] == "console" {
				code = append(code, block[2])
			}
		}
		for _, inline := range inlineCode.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
			code = append(code, strings.ReplaceAll(inline[1], "\n", " "))
		}
		for _, line := range commandLine.FindAllStringSubmatch(strings.Join(code, "\n"), -1) {
			command := line[1]
			if line[2] != "" && strings.Contains(help(command), "Available Commands") {
				command += " " + line[2]
			}
			for _, want := range append(flagName.FindAllString(line[3], -1), "director "+command) {
				if !strings.Contains(help(command), want+" ") && !strings.Contains(help(command), want+"\n") {
					t.Errorf("%s: %q: the help knows no %s", path, line[0], want)
				}
			}
		}
	}
	if len(helps) < 20 {
		t.Errorf("only %d commands were found", len(helps))
	}
}

var (
	localLink   = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	pages := files(t, "*.md", "docs/*.md", "docs/reference/*.md")
	for path, page := range pages {
		for _, link := range localLink.FindAllStringSubmatch(inlineCode.ReplaceAllString(codeBlock.ReplaceAllString(page, ""), ""), -1) {
			to := path
			if link[1] != "" {
				to = filepath.Join(filepath.Dir(path), link[1])
			}
			_, err := os.Stat(root + to)
			if err != nil || link[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(pages[to], -1), func(h []string) bool {
				return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == link[2]
			}) {
				t.Errorf("%s: %s leads nowhere", path, link[0][1:])
			}
		}
	}
}
