package oss

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"unicode/utf8"
)

func FuzzNotificationsGiveWholeEventsOrAnError(f *testing.F) {
	const plain = `{"events":[{"eventName":"ObjectCreated:PutObject","oss":{"bucket":{"name":"logs"},"object":{"key":"a","size":12}}}]}`
	for _, body := range []string{plain, base64.StdEncoding.EncodeToString([]byte(plain)), fmt.Sprintf(`{"Message":%q}`, plain), "<N><Message>" + plain + "</Message></N>"} {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		if events, _ := parseNotification(body); slices.ContainsFunc(events, func(e event) bool { return e.name == "" || e.bucket == "" || e.key == "" }) {
			t.Fatalf("got %v", events)
		}
	})
}

func FuzzAKeySurvivesEachEnvelope(f *testing.F) {
	f.Add("日志 a+b%20\"<&>\\\n😀.log", int64(12))
	f.Fuzz(func(t *testing.T, key string, size int64) {
		if key == "" || !utf8.ValidString(key) {
			return
		}
		quoted, _ := json.Marshal(key)
		plain := fmt.Sprintf(`{"events":[{"eventName":"E","oss":{"bucket":{"name":"logs"},"object":{"key":%s,"size":%d}}}]}`, quoted, size)
		payload := base64.StdEncoding.EncodeToString([]byte(plain))
		inJSON, _ := json.Marshal(map[string]string{"Message": plain})
		for _, body := range []string{plain, payload, string(inJSON), "<N><Message>" + payload + "</Message></N>"} {
			if got, err := parseNotification(body); err != nil || !slices.Equal(got, []event{{"E", "logs", key, size}}) {
				t.Fatalf("%s: got %v, %v", body, got, err)
			}
		}
	})
}
