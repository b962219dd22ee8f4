package logging

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/plugins/settings"
)

func open(t *testing.T, s config.LogSettings, console io.Writer) *Output {
	t.Helper()
	secrets := new(config.Redactor)
	secrets.Add("hunter2")
	o, err := Open(s, console, secrets)
	check(t, err)
	t.Cleanup(o.Close)
	return o
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAFullFileIsRotatedWithNoLineLost(t *testing.T) {
	folder, filler := t.TempDir(), strings.Repeat("x", 10_000)
	log := open(t, config.LogSettings{File: settings.Path(filepath.Join(folder, "director.log")), MaxSize: 1e6}, io.Discard).Logger("info")
	for range 150 {
		log.Info(filler)
	}
	files, err := filepath.Glob(filepath.Join(folder, "director*.log"))
	check(t, err)
	lines := 0
	for _, file := range files {
		data, err := os.ReadFile(file)
		check(t, err)
		lines += bytes.Count(data, []byte(filler+"\n"))
	}
	if len(files) != 2 || lines != 150 {
		t.Errorf("%d lines are in %q", lines, files)
	}
}

func TestGELFOverTCPHasItsOwnFieldsAndNoSecret(t *testing.T) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer server.Close()
	log := open(t, config.LogSettings{GELF: "tcp://" + server.Addr().String()}, io.Discard).Logger("info")
	log.Debug("unwanted")
	log.With("host", "db").Warn("it failed", "id", 7, "error", errors.New("hunter2 is wrong"), "a b", true)
	conn, err := server.Accept()
	check(t, err)
	defer conn.Close()
	message, err := bufio.NewReader(conn).ReadString(0)
	check(t, err)
	host, _ := os.Hostname()
	got := gjson.Get(message, `[version,host,level,short_message,_host,_id_,_error,_a_b]`).Raw
	if want := `["1.1","` + host + `",4,"it failed","db",7,"****** is wrong","true"]`; got != want || gjson.Get(message, "timestamp").Float() < 1e9 {
		t.Errorf("the message is %s", message)
	}
}

func TestALongGELFMessageGoesOverUDPInChunks(t *testing.T) {
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(t, err)
	defer server.Close()
	check(t, server.SetReadDeadline(time.Now().Add(time.Minute)))
	text := strings.Repeat("語", 1000)
	open(t, config.LogSettings{GELF: "udp://" + server.LocalAddr().String()}, io.Discard).Logger("info").Info(text)
	var chunks [3][]byte
	for range chunks {
		datagram := make([]byte, 1500)
		n, _, err := server.ReadFrom(datagram)
		if check(t, err); datagram[0] != 0x1e || datagram[1] != 0x0f || datagram[11] != 3 {
			t.Fatalf("the header is %x", datagram[:12])
		}
		chunks[datagram[10]] = datagram[12:n]
	}
	if message := bytes.Join(chunks[:], nil); gjson.GetBytes(message, "short_message").Str != text {
		t.Errorf("the message is %s", message)
	}
}

func TestAGELFServerThatIsAwayHoldsNothingUp(t *testing.T) {
	server, err := net.Listen("tcp", "127.0.0.1:0") // which accepts nothing
	check(t, err)
	defer server.Close()
	console := &watchedWriter{text: "some lines have not reached the GELF server"}
	log := open(t, config.LogSettings{GELF: "tcp://" + server.Addr().String()}, console).Logger("info")
	for lines := 0; !console.seen.Load(); lines++ {
		if log.Info(strings.Repeat("x", 8000)); lines == 100_000 {
			t.Fatal("the log does not say that lines were lost")
		}
	}
}

type watchedWriter struct {
	text string
	seen atomic.Bool
}

func (w *watchedWriter) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(w.text)) {
		w.seen.Store(true)
	}
	return len(line), nil
}
