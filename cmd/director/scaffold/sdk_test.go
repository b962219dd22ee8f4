package scaffold_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/cmd/director/scaffold"
)

func TestTheSDKMatchesTheBinary(t *testing.T) {
	const commit = "v0.0.0-20260102030405-0123456789ab"
	checkout, err := filepath.Abs("../../..")
	if err != nil {
		t.Fatal(err)
	}
	inside, outside := []string{"trimmed/source.go", filepath.Join(checkout, "bin", "director")}, []string{t.TempDir()}
	for _, c := range []struct {
		version string
		places  []string
		want    scaffold.SDK
	}{
		{"v1.2.3", inside, scaffold.SDK{Version: "v1.2.3"}},
		{"v1.2.3-rc.1", outside, scaffold.SDK{Version: "v1.2.3-rc.1"}},
		{"v1.2.3+dirty", inside, scaffold.SDK{Checkout: checkout}},
		{"(devel)", inside, scaffold.SDK{Checkout: checkout}},
		{commit, inside, scaffold.SDK{Checkout: checkout}},
		{commit, outside, scaffold.SDK{Version: commit}},
		{commit + "+dirty", outside, scaffold.SDK{}},
		{"(devel)", outside, scaffold.SDK{}},
	} {
		got, err := scaffold.FindSDK(c.version, c.places)
		if got != c.want || (err != nil) != (c.want == scaffold.SDK{}) {
			t.Errorf("%s in %v: got %+v, %v", c.version, c.places, got, err)
		}
	}
}

func TestAReleaseThatCannotBeFetchedLeavesNoFolder(t *testing.T) {
	t.Setenv("GOPROXY", "off")
	parent := t.TempDir()
	err := scaffold.Plugin{Kind: "target", Name: "x"}.Write(t.Context(), parent, scaffold.SDK{Version: "v1.999.0"})
	if left, _ := os.ReadDir(parent); err == nil || !strings.Contains(err.Error(), "--sdk PATH") || len(left) > 0 {
		t.Errorf("got %v, and %v left", err, left)
	}
}

func TestAnSDKThatCannotBeFetchedIsExplainedOnce(t *testing.T) {
	t.Setenv("GOPROXY", "off")
	sdk := scaffold.SDK{Version: "v0.0.0-20000101000000-000000000000"}
	err := scaffold.Plugin{Kind: "target", Name: "example"}.Write(t.Context(), t.TempDir(), sdk)
	if err == nil || strings.Count(err.Error(), "GOPROXY=off") != 1 || !strings.Contains(err.Error(), "--sdk PATH") {
		t.Errorf("got %v", err)
	}
}
