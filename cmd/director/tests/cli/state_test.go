package cli

import (
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func TestTheStateIsExportedImportedAndResetWhetherOrNotDirectorRuns(t *testing.T) {
	p := suite.Project(t, fileToFile("interval: 100ms", ""))
	p.Write("in/a.jsonl", numbered(0, 2)+"no json\n")
	p.Once(3)
	p.Run(0, "state", "export", "stopped.state")
	e2e.Contains(t, p.Run(1, "state", "export", "stopped.state").Stderr, "replaces the file stopped.state; add --yes")

	p.Write("in/b.jsonl", numbered(2, 3))
	d := p.Start()
	awaitFile(t, p, d, "out.jsonl", numbered(0, 3))
	whole := p.Run(0, "state", "export", "-").Stdout
	p.Write("running.state", whole)
	p.Write("cut.state", whole[:len(whole)-1])
	e2e.Contains(t, p.Run(1, "state", "import", "stopped.state").Stderr, "add --yes")
	e2e.Contains(t, p.Run(1, "state", "import", "--yes", "cut.state").Stderr, "cut.state: the export is cut short")
	e2e.Contains(t, p.Run(1, "state", "import", "--yes", "director.yaml").Stderr, "this is not what director state export writes")

	p.Run(0, "state", "import", "--yes", "stopped.state")
	awaitFile(t, p, d, "out.jsonl", numbered(0, 3)+numbered(2, 3))
	e2e.Contains(t, p.Run(1, "state", "reset", "--all").Stderr, "add --yes")
	p.Run(0, "state", "reset", "--all", "--yes")
	awaitFile(t, p, d, "out.jsonl", numbered(0, 3)+numbered(2, 3)+numbered(0, 3))
	d.Stop()

	p.Run(0, "state", "import", "running.state", "--state", "elsewhere")
	e2e.Contains(t, p.Run(0, "dead-letters", "list", "--state", "elsewhere").Stdout, "\n1 dead letter\n")
	p.Run(0, "state", "reset", "--all", "--yes")
	same(t, p.Run(0, "dead-letters", "list").Stdout, "0 dead letters\n")
}
