package oss

import (
	"encoding/pem"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/osstest"
	"github.com/datastream-director/datastream/plugins/plugintest"
	"github.com/datastream-director/datastream/plugins/process"
)

func TestAMessageIsKeptHiddenUntilItsRecordsAreDelivered(t *testing.T) {
	s := newScene(t, osstest.Options{Visibility: 6 * time.Second}, "codec: lines, delete: true")
	e2e.Check(t, os.Mkdir(s.Path("out.jsonl"), 0o755)) // which the target cannot write
	d := s.Start()
	s.Put("kept", "a")
	s.Put("overwritten", "b")
	d.Until(func() error {
		if stats := s.Queue(); stats.Extensions < 6 {
			return fmt.Errorf("the queue: %+v", stats)
		}
		return nil
	})
	same(t, s.Keys(osstest.Bucket), "kept", "overwritten")
	s.Store("overwritten", osstest.Object{Data: []byte("unread")})
	var deletes atomic.Int64
	s.SetHooks(osstest.Hooks{Acknowledge: func(string) bool { return deletes.Add(1) > 1 }})
	e2e.Check(t, os.Remove(s.Path("out.jsonl")))
	awaitEmpty(d, s.Server)
	if same(t, s.Keys(osstest.Bucket), "overwritten"); s.Queue().Redeliveries > 0 {
		t.Errorf("the queue: %+v", s.Queue())
	}
	s.expect("message", "a", "b")
}

func TestADryRunChangesNothing(t *testing.T) {
	s := newScene(t, osstest.Options{}, "codec: lines, delete: true, backup_to_bucket: archive")
	s.edit("path: out.jsonl", "path: out.jsonl, debug: {status: true, dont_send_logs: true}")
	const count = 1100 // more than the input holds at once
	for n := range count {
		s.Put(fmt.Sprint(n), "a")
	}
	e2e.Contains(t, s.Once(0).Stderr, "a dry run deletes no message")
	if objects, backups := len(s.Keys(osstest.Bucket)), len(s.Keys(osstest.BackupBucket)); objects != count || backups > 0 || s.Queue().Left != count {
		t.Errorf("%d objects, %d backups and %d messages are left", objects, backups, s.Queue().Left)
	}
}

func TestHTTPSAndTemporaryKeys(t *testing.T) {
	s := newScene(t, osstest.Options{TLS: true, Token: "sts+token/="}, `codec: lines, security_token: "sts+token/=", tls: {ca_name: ca.pem}`)
	s.edit("https://", "")
	s.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.OSS.Certificate().Raw})))
	s.Put("a", "a")
	s.run()
	s.expect("message", "a")
}

func TestCheckNamesWhatIsWrong(t *testing.T) {
	s := newScene(t, osstest.Options{}, "")
	s.Put("a", "{}")
	s.Run(0, "check")
	for _, slip := range [][3]string{
		{osstest.Secret, "mistyped-secret", "correct access_key_id and access_key_secret"}, {"queue: events", "queue: other", "create the queue"},
		{"bucket: logs", "bucket: other", "create the bucket"}, {osstest.Region, "cn-beijing", "check region"},
	} {
		s.edit(slip[0], slip[1])
		output := s.Run(1, "check").Output()
		if e2e.Contains(t, output, slip[2]); strings.Contains(output, "-secret") {
			t.Errorf("a secret is shown: %s", output)
		}
		s.edit(slip[1], slip[0])
	}
	s.Once(0)
	s.expect("from.key", "a")
}

func TestTheInputConforms(t *testing.T) {
	t.Parallel()
	server := startServer(t, osstest.Options{})
	for _, key := range []string{"a", "b"} {
		text, _ := numbered(key, 8000)
		server.Put(key, text)
	}
	plugintest.Test(t, plugintest.Subject{
		Executable: process.Executable{Path: suite.Binary(t), Args: []string{"plugin", "serve", "input", "oss"}},
		Properties: "{" + server.Properties() + "}",
	})
}
