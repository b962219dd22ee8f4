package tap

import (
	"encoding/json"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/plugins/record"
)

// largestShown bounds the work of showing one record.
const largestShown = 256 << 10

// View is a record as users see it. It shares no memory with the record.
type View struct {
	Op        record.Op `json:"op"`
	Namespace string    `json:"namespace"`
	Key       string    `json:"key"`
	// These are set once it has its address.
	Target    string `json:"target,omitempty"`
	Container string `json:"container,omitempty"`
	ID        string `json:"id,omitempty"`

	Meta json.RawMessage `json:"meta,omitempty"`
	// Body is text where the record is no document.
	Body json.RawMessage `json:"body,omitempty"`
	// Omitted is the size of a body that is too large to show.
	Omitted int `json:"omitted_bytes,omitempty"`
}

// ViewOf returns the view of a record.
func ViewOf(r *record.Record) View {
	v := View{Op: r.Op, Namespace: r.Namespace, Key: r.Key.String(), Container: r.Container, ID: string(r.ID)}
	if len(r.Meta) > 0 && len(r.Meta) <= largestShown {
		v.Meta = asJSON(append([]byte(nil), r.Meta...))
	}
	if len(r.Body) > largestShown {
		v.Omitted = len(r.Body)
	} else if body, err := r.AppendJSON(nil); err != nil {
		v.Body, _ = json.Marshal(string(r.Body))
	} else if len(r.Body) > 0 {
		v.Body = asJSON(body)
	}
	return v
}

// ViewOfItem returns the view of a record that is in a pipeline.
func ViewOfItem(it *pipelines.Item) View {
	var r record.Record
	if err := it.Finish(&r); err != nil { // the record will fail for it, unless a later step mends it
		r.Format, r.Body = record.JSON, []byte(err.Error())
	}
	return ViewOf(&r)
}

func asJSON(text []byte) json.RawMessage {
	if !json.Valid(text) {
		text, _ = json.Marshal(string(text))
	}
	return text
}

// Size estimates the memory that it holds.
func (v *View) Size() int {
	const overhead = 128
	return overhead + len(v.Key) + len(v.ID) + len(v.Meta) + len(v.Body)
}

// Redact masks the secrets that a step may have put into the record.
func (v *View) Redact(secrets *config.Redactor) {
	v.Key, v.Container, v.ID = secrets.Redact(v.Key), secrets.Redact(v.Container), secrets.Redact(v.ID)
	for _, part := range []*json.RawMessage{&v.Meta, &v.Body} {
		if masked := secrets.Redact(string(*part)); masked != string(*part) {
			*part = asJSON([]byte(masked))
		}
	}
}

// Sighting is what became of one record, on its whole way or in one pipeline.
type Sighting struct {
	Input  string `json:"input"`
	Before View   `json:"before"`
	// Routes are those that took it.
	Routes []string `json:"routes,omitempty"`
	// After is empty if it was filtered, or has failed.
	After []View `json:"after"`
	// More counts the records that came of it beside those.
	More int `json:"more,omitempty"`
	// Failures are the reasons of its dead letters.
	Failures []string `json:"failures,omitempty"`
}

// Add shows one more record that came of it, unless there are too many.
func (s *Sighting) Add(view func() View) {
	const most = 20
	if len(s.After) < most {
		s.After = append(s.After, view())
	} else {
		s.More++
	}
}

// Size estimates the memory that it holds.
func (s *Sighting) Size() int {
	size := s.Before.Size()
	for i := range s.After {
		size += s.After[i].Size()
	}
	return size
}

// Redact masks the secrets in all of it.
func (s *Sighting) Redact(secrets *config.Redactor) {
	s.Before.Redact(secrets)
	for i := range s.After {
		s.After[i].Redact(secrets)
	}
	for i, reason := range s.Failures {
		s.Failures[i] = secrets.Redact(reason)
	}
}
