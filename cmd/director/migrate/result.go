package migrate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/host"
)

// Tool is a program whose configs can be imported.
type Tool struct {
	// Name is the command's, and Title the program's own.
	Name, Title string
	Options     Options
	// Convert fills in the config from the text of the file.
	Convert func(im *Import, text string) error
}

// Request is what to import, and where director is to run.
type Request struct {
	File string
	// Environ is the tool's environment, as NAME=value.
	Environ []string
	// SecretsDir is the config's secrets_dir, if that is not the default.
	SecretsDir string
	BuiltIn    host.Catalog
}

// Result is a finished import.
type Result struct {
	Config string `json:"config"`
	// Gaps is what is not carried over, and Notes what needed no setting.
	Gaps    []Finding `json:"not_carried_over"`
	Notes   []Finding `json:"notes"`
	Secrets []Secret  `json:"secrets"`
}

// Import converts a config. Its error is a config.Problems if the fault is the file's.
func (t Tool) Import(ctx context.Context, request Request) (*Result, error) {
	im := &Import{Config: Config{Director: Mapping(), taken: map[string]int{}}, File: request.File, Env: map[string]string{}}
	for _, entry := range request.Environ {
		name, value, _ := strings.Cut(entry, "=")
		im.Env[name] = value
	}
	text, err := ReadFile(request.File)
	if err == nil {
		err = t.Convert(im, text)
	}
	if err != nil {
		return nil, err
	}
	if im.faults != nil {
		slices.SortStableFunc(im.faults, func(a, b config.Problem) int { return cmp.Compare(a.Line, b.Line) })
		return nil, slices.Compact(im.faults)
	}
	im.Director.Text("secrets_dir", request.SecretsDir)
	im.share()
	if err := im.lint(ctx, request.BuiltIn); err != nil {
		return nil, err
	}
	body, _, err := im.encode()
	r := &Result{Gaps: sorted(im.gaps), Notes: sorted(im.notes), Secrets: append([]Secret{}, im.secrets...)}
	r.Config = r.heading(t, im, cmp.Or(request.SecretsDir, "secrets")) + body
	return r, err
}

// encode returns the YAML, and the trail of what starts on each of its lines.
func (im *Import) encode() (string, map[int]trail, error) {
	root := block()
	if !im.Director.absent() {
		im.Director.block = true
		root.Put("director", im.Director)
	}
	for _, base := range im.shared {
		root.Put("x-"+base.anchor, base)
	}
	for i, section := range [][]*Node{im.inputs, im.pipelines, im.targets, im.routes} {
		if list := Sequence(section...); section != nil {
			list.block = true
			root.Put([]string{"inputs", "pipelines", "targets", "routes"}[i], list)
		}
	}
	var text strings.Builder
	trails, encoder := map[*yaml.Node]trail{}, yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	written, parsed := root.yaml(trail{}, trails), new(yaml.Node)
	if err := encoder.Encode(written); err != nil {
		return "", nil, fmt.Errorf("write the config: %w", err)
	}
	if err := yaml.Unmarshal([]byte(text.String()), parsed); err != nil {
		return "", nil, fmt.Errorf("read the config back: %w", err)
	}
	byLine := map[int]trail{}
	var match func(written, parsed *yaml.Node)
	match = func(written, parsed *yaml.Node) {
		if t, ok := trails[written]; ok {
			byLine[parsed.Line] = t
		}
		for i := range min(len(written.Content), len(parsed.Content)) {
			match(written.Content[i], parsed.Content[i])
		}
	}
	match(written, parsed.Content[0])
	return text.String(), byLine, nil
}

// lint reports what director would refuse, at the setting that it comes from.
func (im *Import) lint(ctx context.Context, builtIn host.Catalog) error {
	text, trails, err := im.encode()
	if err != nil {
		return err
	}
	_, problems := config.Load(ctx, "director.yaml", config.Options{BuiltIn: builtIn, NoSecrets: true, Text: []byte(text)})
	for _, p := range problems.Faults() {
		t, found := trails[p.Line]
		for line := p.Line; !found && line > 0; line-- {
			t, found = trails[line]
		}
		switch {
		case t.origin == nil:
			im.Gap(Place{Source: im.File}, "lint refuses the config: %s", p.Message)
		case t.step == nil:
			t.origin.Gap("gives a setting that lint refuses: %s", p.Message)
		default:
			t.origin.Gap("gives a step that is left out: %s", p.Message)
			t.step.kind = 0
		}
	}
	return ctx.Err()
}

func (r *Result) heading(t Tool, im *Import, secretsDir string) string {
	var h strings.Builder
	paragraph := func(first, rest, text string) {
		const width = 120
		line := first
		for word := range strings.SplitSeq(oneLine(text), " ") {
			if len(line)+len(word) >= width && len(line) > len(first) {
				h.WriteString(strings.TrimRight(line, " ") + "\n")
				line = rest
			}
			line += word + " "
		}
		h.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	list := func(title string, findings []Finding) {
		if len(findings) > 0 {
			paragraph("#\n# ", "# ", title)
		}
		for _, f := range findings {
			paragraph("#   ", "#     ", f.String())
		}
	}
	paragraph("# ", "# ", fmt.Sprintf("Imported from %s, a config of %s. Relative paths start at the folder in which import ran.", im.File, t.Title))
	for _, advice := range im.Advice {
		paragraph("# ", "# ", advice)
	}
	var secrets []Finding
	for _, s := range r.Secrets {
		secrets = append(secrets, Finding{s.From, secretsDir + "/" + s.Name})
	}
	list("NOT CARRIED OVER. Settle these before you run it:", r.Gaps)
	list("Secrets, and the file that each belongs in:", secrets)
	list("Notes:", r.Notes)
	return h.String() + "\n"
}
