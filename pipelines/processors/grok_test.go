package processors

import (
	"fmt"
	"testing"

	"github.com/datastream-director/datastream/pipelines/item"
)

func TestEveryStockPatternCompiles(t *testing.T) {
	for name := range GrokPatterns() {
		step := Entry{fmt.Appendf(nil, `{"grok":{"field":"a","patterns":["%%{%s:b}"]}}`, name)}
		if _, problems := Compile([]Spec{{Processors: List{step}}}, new(item.Scope), nil); problems != nil {
			t.Errorf("%s: %v", name, problems)
		}
	}
}
