package migrate

import (
	"regexp"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"
	"pgregory.net/rapid"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/pipelines/expression"
	"github.com/datastream-director/datastream/pipelines/item"
	"github.com/datastream-director/datastream/plugins/plugintest/seeded"
)

func TestPatternsFindWhatTheirDialectWould(t *testing.T) {
	for _, c := range []struct {
		dialect                Dialect
		pattern, finds, misses string
	}{
		{Ruby, `^b$`, "a\nb\nc", "ab"},
		{Java, `^b$`, "b", "a\nb\nc"},
		{Ruby, `(?m)a.b`, "a\nb", "ab"},
		{Ruby, `\A\h[\h_]\Z`, "f_\n", " _"},
		{Java, `a\h\v`, "a\u00a0\r", "af\v"},
		{Ruby, `\Aa{,2}\z`, "aa", "a{,2}"},
		{Java, `\p{Alpha}[\p{Digit}\]]\u00e9`, "a]é", "éaé"},
		{Java, `\Q(?=[\E[[:digit:]]`, "(?=[1", "1"},
	} {
		translated, err := c.dialect.Translate(c.pattern)
		if err != nil {
			t.Errorf("%s: %v", c.pattern, err)
		} else if compiled := regexp.MustCompile(translated); !compiled.MatchString(c.finds) || compiled.MatchString(c.misses) {
			t.Errorf("%s became %s", c.pattern, translated)
		}
	}
	for pattern, want := range map[string]string{
		`a(?!b)`: "lookaround", `(?<=a)b`: "lookaround", `(a)\1`: "backreferences", `(?>a)`: "atomic", `a++`: "repetition",
		`[a-z&&[^b]]`: "classes", `[a[b]]`: "classes", `(?U)\w`: "flag", `(?x)a`: "syntax",
	} {
		if translated, err := Java.Translate(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s became %q, %v", pattern, translated, err)
		}
	}
}

func awkwardText() *rapid.Generator[string] {
	parts := strings.Fields("$ { } ${ $secret{ $file{ ' \" ` \\ # : - , [ & * null 1 é 😀 \x01 \u2028")
	return rapid.Map(rapid.SliceOf(rapid.SampledFrom(append(parts, " ", "\n", "\t", "\r"))), func(parts []string) string { return strings.Join(parts, "") })
}

func TestTextSurvivesYAMLAndExpressions(t *testing.T) {
	seeded.Check(t, 2000, func(t *rapid.T) {
		text, im := awkwardText().Draw(t, "text"), &Import{Config: Config{Director: Mapping(), taken: map[string]int{}}}
		im.Pipeline(text, NewStep("set").With("value", String(text).Remark(text)), NewStep("set").With("value", String(text)))
		encoded, _, err := im.encode()
		var read struct {
			Pipelines []struct {
				Processors []struct{ Set struct{ Value string } }
			}
		}
		if err != nil || yaml.Unmarshal([]byte(encoded), &read) != nil {
			t.Fatalf("%v in\n%s", err, encoded)
		}
		for _, step := range read.Pipelines[0].Processors {
			if step.Set.Value != config.Escape(text) {
				t.Fatalf("it became %q in\n%s", step.Set.Value, encoded)
			}
		}
		quoted, problems := expression.Compile(Quote(text), new(item.Scope))
		if v, _ := quoted.Evaluate(nil); problems != nil || string(v.AppendText(nil)) != text {
			t.Fatalf("%s is %q, %v", Quote(text), v.AppendText(nil), problems)
		}
	})
}
