package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

// openTerminal returns the two ends of a pseudo-terminal.
func openTerminal(t *testing.T) (keyboard, terminal *os.File) {
	keyboard = e2e.Must(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))(t)
	t.Cleanup(func() { keyboard.Close() })
	e2e.Check(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number := e2e.Must(unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN))(t)
	terminal = e2e.Must(os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0))(t)
	t.Cleanup(func() { terminal.Close() })
	return keyboard, terminal
}

func TestOnlyAYesOnATerminalConfirms(t *testing.T) {
	t.Parallel()
	p := suite.Project(t, fileToFile("", ""))
	p.Write("in/a.jsonl", "no json\n")
	p.Once(3)
	purge := func(status int) string { return p.Run(status, "dead-letters", "purge", "--all").Output() }
	p.Stdin = strings.NewReader("y\n")
	e2e.Contains(t, purge(1), "add --yes")

	keyboard, terminal := openTerminal(t)
	p.Stdin = terminal
	for _, answer := range []string{"\n", "no\n", "\x04"} {
		e2e.Must(keyboard.WriteString(answer))(t)
		e2e.Contains(t, purge(1), "This removes 1 dead letter for good. Go ahead? [y/N] ", "nothing was changed")
	}
	e2e.Must(keyboard.WriteString("Y\n"))(t)
	e2e.Contains(t, purge(0), "removed 1 dead letter")
}
