package logging

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

var notInFieldName = regexp.MustCompile(`[^\w.-]`)

// gelfHandler spells each record as a message of GELF 1.1, whose own fields take text and numbers only.
func gelfHandler(w io.Writer, least slog.Level, mask func(slog.Attr) slog.Attr) slog.Handler {
	const longestValue = 8 << 10
	host, _ := os.Hostname()
	type header string // tells GELF's own fields from a line's attributes of the same names
	return slog.NewJSONHandler(w, &slog.HandlerOptions{Level: least, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		switch value := a.Value.Any().(type) {
		case header:
			return slog.String(a.Key, string(value))
		case slog.Level:
			return slog.Int("level", severityOf(value))
		case time.Time:
			if a.Key == slog.TimeKey {
				return slog.Float64("timestamp", float64(value.UnixMilli())/1000)
			}
		}
		if kind := a.Value.Kind(); kind != slog.KindInt64 && kind != slog.KindUint64 && kind != slog.KindFloat64 {
			text := mask(a).Value.String()
			a.Value = slog.StringValue(strings.ToValidUTF8(text[:min(len(text), longestValue)], ""))
		}
		switch a.Key {
		case slog.MessageKey:
			a.Key = "short_message"
		case "id": // which GELF reserves
			a.Key = "_id_"
		default:
			a.Key = "_" + notInFieldName.ReplaceAllString(a.Key, "_")
		}
		return a
	}}).WithAttrs([]slog.Attr{slog.Any("version", header("1.1")), slog.Any("host", header(cmp.Or(host, "unknown")))})
}

// severityOf returns syslog's number for a level.
func severityOf(level slog.Level) int {
	switch {
	case level >= slog.LevelError:
		return 3
	case level >= slog.LevelWarn:
		return 4
	case level >= slog.LevelInfo:
		return 6
	}
	return 7
}

// gelfPatience bounds each wait for the server.
const gelfPatience = 2 * time.Second

// gelfSender never holds director up. What the server does not take in time is only in the local log, which says so.
type gelfSender struct {
	network, address string
	local            *slog.Logger
	messages         chan []byte
	stop, stopped    chan struct{}
	lost             atomic.Int64
	complaints       rate.Sometimes
	conn             net.Conn
}

func startGELF(network, address string, local *slog.Logger) *gelfSender {
	s := &gelfSender{
		network: network, address: address, local: local, complaints: rate.Sometimes{First: 1, Interval: time.Minute},
		messages: make(chan []byte, 1024), stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	go s.run()
	return s
}

func (s *gelfSender) Write(line []byte) (int, error) {
	select {
	case s.messages <- bytes.Clone(bytes.TrimSpace(line)):
	default:
		s.lose("they come faster than it takes them")
	}
	return len(line), nil
}

func (s *gelfSender) lose(why string) {
	lost := s.lost.Add(1)
	s.complaints.Do(func() { s.local.Warn("some lines have not reached the GELF server", "lines", lost, "error", why) })
}

func (s *gelfSender) run() {
	defer close(s.stopped)
	defer s.hangUp()
	for {
		select {
		case message := <-s.messages:
			if s.send(message) == nil {
				continue
			}
			if err := s.send(message); err != nil { // the first may have met a connection that was closed long ago
				s.lose(err.Error())
			}
		case <-s.stop:
			if len(s.messages) == 0 {
				return
			}
		}
	}
}

func (s *gelfSender) send(message []byte) (err error) {
	if s.conn == nil {
		if s.conn, err = net.DialTimeout(s.network, s.address, gelfPatience); err != nil {
			return err
		}
	}
	packets := [][]byte{append(message, 0)}
	if s.network == "udp" {
		packets = datagramsOf(message)
	}
	err = s.conn.SetWriteDeadline(time.Now().Add(gelfPatience))
	for i := 0; i < len(packets) && err == nil; i++ {
		_, err = s.conn.Write(packets[i])
	}
	if err != nil {
		s.hangUp()
	}
	return err
}

func (s *gelfSender) hangUp() {
	if s.conn != nil {
		s.conn.Close()
		s.conn = nil
	}
}

// datagramsOf cuts a message into chunks that no network need cut further. Values are short enough for a line to
// stay within the 128 chunks that GELF allows.
func datagramsOf(message []byte) (datagrams [][]byte) {
	const room = 1400
	if len(message) <= room {
		return [][]byte{message}
	}
	header, count := binary.BigEndian.AppendUint64([]byte{0x1e, 0x0f}, rand.Uint64()), (len(message)+room-1)/room
	for chunk := range slices.Chunk(message, room) {
		datagrams = append(datagrams, slices.Concat(header, []byte{byte(len(datagrams)), byte(count)}, chunk))
	}
	return datagrams
}

func (s *gelfSender) close() {
	close(s.stop)
	select {
	case <-s.stopped:
	case <-time.After(gelfPatience):
	}
}
