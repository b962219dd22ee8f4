package oss

import (
	"encoding/base64"
	"encoding/xml"
	"errors"
	"strings"

	"github.com/tidwall/gjson"
)

// An event is something that happened to an object.
type event struct {
	name, bucket, key string
	size              int64
}

// parseNotification unwraps base64 and the JSON or XML envelope of a subscription, in whichever order they come.
func parseNotification(body string) ([]event, error) {
	const mostLayers = 4
	for range mostLayers {
		switch body = strings.TrimSpace(body); {
		case strings.HasPrefix(body, "{") && gjson.Valid(body):
			if events := gjson.Get(body, "events"); events.IsArray() {
				return parseEvents(events)
			}
			body = gjson.Get(body, "Message").Str
		case strings.HasPrefix(body, "<"):
			var envelope struct{ Message string }
			_ = xml.Unmarshal([]byte(body), &envelope) // then no events are found
			body = envelope.Message
		default:
			decoded, _ := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(body), "")) // likewise
			body = string(decoded)
		}
	}
	return nil, errors.New("is not an OSS notification")
}

func parseEvents(list gjson.Result) (events []event, err error) {
	for _, item := range list.Array() {
		// The key is taken as it comes: unlike S3, OSS does not escape it.
		object := item.Get("oss.object")
		e := event{item.Get("eventName").Str, item.Get("oss.bucket.name").Str, object.Get("key").Str, object.Get("size").Int()}
		if e.name == "" || e.bucket == "" || e.key == "" {
			err = errors.New("has an event without a name, a bucket or a key")
			continue
		}
		events = append(events, e)
	}
	return events, err
}

// writes reports whether the event leaves new content to read.
func (e event) writes() bool {
	group, action, _ := strings.Cut(e.name, ":")
	switch action {
	case "InitiateMultipartUpload", "UploadPart", "UploadPartCopy", "PutSymlink":
		return false
	}
	return group == "ObjectCreated" || group == "ObjectReplication" && (action == "ObjectCreated" || action == "ObjectModified")
}

func (e event) removes() bool { return strings.Contains(e.name, "ObjectRemoved") }
