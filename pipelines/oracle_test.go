package pipelines_test

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"pgregory.net/rapid"

	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/plugins/plugintest/seeded"
	"github.com/datastream-director/datastream/plugins/record"
)

// node is a fully decoded value, on which the oracle works in the plainest way.
type node struct {
	scalar   string // as JSON, or Extended JSON; empty for a container
	isArray  bool
	names    []string
	children []*node
}

func (n *node) clone() *node {
	c := &node{scalar: n.scalar, isArray: n.isArray, names: slices.Clone(n.names)}
	for _, child := range n.children {
		c.children = append(c.children, child.clone())
	}
	return c
}

func (n *node) position(step string) int {
	if i, err := strconv.Atoi(step); n.isArray && err == nil && i < len(n.children) {
		return i
	}
	return slices.Index(n.names, step)
}

func (n *node) get(path []string) *node {
	if len(path) == 0 {
		return n
	}
	if i := n.position(path[0]); i >= 0 {
		return n.children[i].get(path[1:])
	}
	return nil
}

func (n *node) set(path []string, v *node) bool {
	i := n.position(path[0])
	if i < 0 && (n.scalar != "" || n.isArray) {
		return false
	}
	if i < 0 {
		i, n.names, n.children = len(n.names), append(n.names, path[0]), append(n.children, new(node))
	}
	if len(path) > 1 {
		return n.children[i].set(path[1:], v)
	}
	n.children[i] = v
	return true
}

func (n *node) remove(path []string) {
	parent := n.get(path[:len(path)-1])
	i := parent.position(path[len(path)-1])
	if parent.children = slices.Delete(parent.children, i, i+1); !parent.isArray {
		parent.names = slices.Delete(parent.names, i, i+1)
	}
}

// text writes JSON, with space around every token.
func (n *node) text(space string) string {
	if n.scalar != "" {
		return space + n.scalar + space
	}
	parts := make([]string, len(n.children))
	for i, child := range n.children {
		if parts[i] = child.text(space); !n.isArray {
			parts[i] = space + strconv.Quote(n.names[i]) + space + ":" + parts[i]
		}
	}
	if n.isArray {
		return space + "[" + space + strings.Join(parts, ",") + "]" + space
	}
	return space + "{" + space + strings.Join(parts, ",") + "}" + space
}

// Some names are parts of others, or of values, to mislead a search of the bytes.
func drawName(t *rapid.T) string {
	return rapid.SampledFrom([]string{"a", "b", "ab", "0", "1", "é", `q"`}).Draw(t, "name")
}

func drawNode(t *rapid.T, format record.Format, depth int) *node {
	scalars := []string{`null`, `true`, `7`, `-0.0`, `1.50`, `9007199254740993`, `""`, `"AB"`, `"\"A\":{[,\\"`, `"É"`}
	if format == record.BSON {
		scalars = append(scalars, `{"$numberLong":"1"}`, `{"$numberDecimal":"1.50"}`, `{"$oid":"0123456789abcdef01234567"}`)
	}
	kind := rapid.IntRange(0, 3).Draw(t, "kind")
	if depth > 0 && (kind < 2 || depth > 2) {
		return &node{scalar: rapid.SampledFrom(scalars).Draw(t, "scalar")}
	}
	n := &node{isArray: depth > 0 && kind == 2}
	for range rapid.IntRange(0, 6).Draw(t, "length") {
		if child := drawNode(t, format, depth+1); n.isArray {
			n.children = append(n.children, child)
		} else {
			n.set([]string{drawName(t)}, child)
		}
	}
	return n
}

// drawPath mostly follows what is there.
func drawPath(t *rapid.T, n *node) (path []string) {
	for len(path) == 0 || len(path) < 4 && rapid.Bool().Draw(t, "deeper") {
		step := drawName(t)
		if n != nil && len(n.names) > 0 && rapid.IntRange(0, 3).Draw(t, "known") > 0 {
			step = rapid.SampledFrom(n.names).Draw(t, "step")
		}
		if path = append(path, step); n != nil {
			n = n.get([]string{step})
		}
	}
	return path
}

// drawStep applies a random step to the document, and returns it as YAML. A step that fails changes nothing.
func drawStep(t *rapid.T, document *node) string {
	from, to := drawPath(t, document), drawPath(t, document)
	source, target, v := strings.Join(from, "."), strings.Join(to, "."), document.get(from)
	switch rapid.IntRange(0, 6).Draw(t, "processor") {
	case 0:
		literal := drawNode(t, record.JSON, 1)
		document.set(to, literal.clone())
		return fmt.Sprintf("set: {field: %q, value: %s", target, literal.text(" "))
	case 1:
		if v != nil {
			document.set(to, v.clone())
		}
		return fmt.Sprintf("set: {field: %q, copy_from: %q", target, source)
	case 2:
		if v != nil && document.get(to) == nil && !strings.HasPrefix(target, source+".") && document.set(to, v) {
			document.remove(from)
		} else if v != nil && document.get(to) == nil && strings.HasPrefix(target, source+".") {
			target = source // which exists, so the step fails
		}
		return fmt.Sprintf("rename: {field: %q, target_field: %q", source, target)
	case 3:
		added := &node{scalar: "1"}
		switch {
		case v == nil:
			document.set(from, &node{isArray: true, children: []*node{added}})
		case v.isArray:
			v.children = append(v.children, added)
		default:
			document.set(from, &node{isArray: true, children: []*node{v, added}})
		}
		return fmt.Sprintf("append: {field: %q, value: 1", source)
	case 4:
		if v != nil && strings.HasPrefix(v.scalar, `"`) {
			v.scalar = strings.ToLower(v.scalar)
			return fmt.Sprintf("lowercase: {field: %q", source)
		}
	}
	if v != nil {
		document.remove(from)
	}
	return fmt.Sprintf("remove: {field: %q", source)
}

// widen adds members, and steps that edit them, until the object is past the size at which it gets an index.
func widen(document *node) (edit func() []string) {
	const width = 80
	for i := range width {
		document.set([]string{"w" + strconv.Itoa(i)}, &node{scalar: "0"})
	}
	return func() (steps []string) {
		for i := 0; i < width; i += 2 {
			document.set([]string{"w" + strconv.Itoa(i)}, &node{scalar: "1"})
			steps = append(steps, fmt.Sprintf("set: {field: w%d, value: 1}", i))
		}
		return steps
	}
}

func TestSplicingEqualsDecodingEverything(t *testing.T) { seeded.Check(t, 300, splicingProperty()) }

func splicingProperty() func(*rapid.T) {
	workspace := pipelines.NewWorkspace("in") // shared, as its memory is from record to record
	return func(t *rapid.T) {
		format := rapid.SampledFrom(formats()).Draw(t, "format")
		document, firstSteps := drawNode(t, format, 0), func() []string { return nil }
		if rapid.IntRange(0, 9).Draw(t, "wide") == 9 {
			firstSteps = widen(document)
		}
		rec := update(t, format, document.text(rapid.SampledFrom([]string{"", " \n"}).Draw(t, "space")))
		original, steps := bytes.Clone(rec.Body), firstSteps()
		for range rapid.IntRange(1, 12).Draw(t, "steps") {
			steps = append(steps, drawStep(t, document)+", ignore_failure: true}")
		}
		var out record.Record
		items, _, err := chainOf(t, strings.Join(steps, ", ")).Run(workspace.Begin(rec), nil)
		if err == nil {
			err = items[0].Finish(&out)
		}
		if format == record.JSON { // no name or value here holds white space
			out.Body = bytes.Join(bytes.Fields(out.Body), nil)
		}
		if want := update(t, format, document.text("")).Body; err != nil || !bytes.Equal(out.Body, want) || !bytes.Equal(rec.Body, original) {
			t.Fatalf("%s on %s\n got %s, %v\nwant %s", steps, show(format, original), show(format, out.Body), err, show(format, want))
		}
	}
}

func show(format record.Format, body []byte) string {
	if format == record.BSON {
		return bson.Raw(body).String()
	}
	return string(body)
}
