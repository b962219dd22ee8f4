package migrate_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/cmd/director/migrate"
	"github.com/datastream-director/datastream/cmd/director/migrate/logstash"
	"github.com/datastream-director/datastream/cmd/director/migrate/monstache"
)

func TestVariablesAndFlagsCountAsInTheirTool(t *testing.T) {
	const file = "index-as-update = true\ndropped-collections = false\nelasticsearch-user = 'sync'\nelasticsearch-max-docs = 70"
	for _, c := range []struct {
		tool       migrate.Tool
		text, want string
	}{
		{monstache.Tool([]string{"-index-as-update=false"}), file, "mode: merge"},
		{monstache.Tool([]string{"-dropped-collections"}), file, "drops: ignore"},
		{monstache.Tool([]string{"-elasticsearch-user", ""}), file, "username: sync"},
		{monstache.Tool([]string{"-elasticsearch-max-docs", "0"}), file, "batch_size: 70"},
		{monstache.Tool([]string{"-elasticsearch-max-docs", "9"}), file, "batch_size: 9"},
		{logstash.Tool(), "input { oss { access_key_secret => '${oss.secret}' } }", "access_key_secret: ${oss_secret}"},
		{logstash.Tool(), "input { oss { prefix => '${1}' } }", "prefix: $${1}"},
	} {
		result, err := importText(t, c.tool, filepath.Join(t.TempDir(), "config"), c.text)
		if err != nil || !strings.Contains(result.Config, c.want) {
			t.Errorf("%s is missing from %v, %v", c.want, result, err)
		}
	}
}
