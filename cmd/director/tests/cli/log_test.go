package cli

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

// awaitDatagram returns the first one that holds some text.
func awaitDatagram(t *testing.T, conn net.PacketConn, text string) string {
	t.Helper()
	e2e.Check(t, conn.SetReadDeadline(time.Now().Add(e2e.Patience)))
	for buffer := make([]byte, 2048); ; {
		n, _, err := conn.ReadFrom(buffer)
		if err != nil {
			t.Fatalf("no datagram has held %q: %v", text, err)
		} else if strings.Contains(string(buffer[:n]), text) {
			return string(buffer[:n])
		}
	}
}

func TestStatsReachALogFileAGELFServerAndATarget(t *testing.T) {
	graylog := e2e.Must(net.ListenPacket("udp", "127.0.0.1:0"))(t)
	defer graylog.Close()
	p := suite.Project(t, `
director:
  log: {file: logs/director.log, format: json, gelf: "udp://%s", stats_interval: 100ms}
inputs:
  - {name: logs, type: file, properties: {path: in.jsonl}}
  - {name: own, type: stats, properties: {every: 1s}}
targets:
  - {name: out, type: file, properties: {path: out.jsonl}}
  - {name: stats, type: file, properties: {path: stats.jsonl}}
routes:
  - {name: all, inputs: [logs], targets: [out]}
  - {name: stats, inputs: [own], targets: [stats]}
`, graylog.LocalAddr())
	p.Write("in.jsonl", numbered(0, 3))
	d := p.Start()
	awaitDatagram(t, graylog, `"_target":"out","_condition":"running","_in":3,"_written":3`)
	d.Until(func() error {
		found := gjson.Get(p.Read("stats.jsonl"), fmt.Sprintf(`..#(pid==%d)#.targets.#(name=="out").records.written`, d.PID()))
		if !strings.Contains(found.Raw, "3") {
			return fmt.Errorf("the stats are %s", p.Read("stats.jsonl"))
		}
		return nil
	})
	same(t, d.Stop().Stderr, "")
	e2e.Contains(t, p.Read("logs/director.log"), `"msg":"stats","target":"out","condition":"running","in":3,"written":3`, `"msg":"finished"`)
}

func TestBadLogSettingsAreNamed(t *testing.T) {
	p := suite.Project(t, "director:\n  log:\n    gelf: graylog:12201\n"+fileToFile("", ""))
	e2e.Contains(t, p.Run(2, "lint").Output(), "director.yaml:3:", "udp://graylog:12201")
	p.Write("director.yaml", "director: {log: {file: in}}\n"+fileToFile("", ""))
	p.Write("in/a.jsonl", numbered(0, 1))
	e2e.Contains(t, p.Once(1).Stderr, "is a folder or a device")
}

func TestSystemdHearsOfReadinessReloadsAndTheStop(t *testing.T) {
	folder := e2e.Must(os.MkdirTemp("", "notify"))(t) // the test's own is too long for a socket's address
	defer os.RemoveAll(folder)
	systemd := e2e.Must(net.ListenPacket("unixgram", filepath.Join(folder, "s")))(t)
	defer systemd.Close()
	p := suite.Project(t, fileToFile("follow: true", ""))
	p.Env = []string{"NOTIFY_SOCKET=" + systemd.LocalAddr().String(), "WATCHDOG_USEC=300000"}
	d := p.Start()
	awaitDatagram(t, systemd, "READY=1")
	awaitDatagram(t, systemd, "WATCHDOG=1\nSTATUS=running")
	awaitDatagram(t, systemd, "WATCHDOG=1")
	p.Write("director.yaml", fileToFile("follow: true", "batch_size: 5"))
	awaitDatagram(t, systemd, "RELOADING=1\nMONOTONIC_USEC=")
	awaitDatagram(t, systemd, "READY=1")
	e2e.Check(t, e2e.Must(os.FindProcess(d.PID()))(t).Signal(os.Interrupt))
	awaitDatagram(t, systemd, "STOPPING=1")
	d.Wait(0)
}
