package osstest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// Event is what a notification tells.
type Event struct {
	Name, Bucket, Key string
	Size              int64
}

type message struct {
	key      string
	visible  time.Time
	ID       int    `xml:"MessageId"`
	Handle   string `xml:"ReceiptHandle"`
	Body     string `xml:"MessageBody"`
	Next     int64  `xml:"NextVisibleTime"`
	Dequeues int    `xml:"DequeueCount"`
}

type queue struct {
	waiting       []*message
	held          map[string]*message // by handle
	sent, handles int
	stats         QueueStats
}

// QueueStats count what has happened to the queue.
type QueueStats struct {
	// Left counts the messages that are not deleted, visible or not.
	Left                     int
	Extensions, Redeliveries int
}

// Queue returns the counts so far.
func (s *Server) Queue() QueueStats {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue.stats.Left = len(s.queue.waiting) + len(s.queue.held)
	return s.queue.stats
}

// Notify sends a message for each event. The messages take the three formats of a subscription in turn.
func (s *Server) Notify(events ...Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range events {
		key, _ := json.Marshal(e.Key)
		payload := base64.StdEncoding.EncodeToString(fmt.Appendf(nil,
			`{"events":[{"eventName":%q,"eventSource":"acs:oss","region":%q,"oss":{"bucket":{"name":%q},"object":{"key":%s,"size":%d}}}]}`,
			e.Name, Region, e.Bucket, key, e.Size))
		formats := []string{"%s", `{"TopicName":"oss","Message":"%s"}`, `<?xml version="1.0"?><Notification><Message>%s</Message></Notification>`}
		s.queue.send(e.Key, fmt.Sprintf(formats[s.queue.sent%len(formats)], payload))
	}
}

// Send sends a message as it is.
func (s *Server) Send(body string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue.send("", body)
}

func (q *queue) send(key, body string) {
	q.sent++
	q.waiting = append(q.waiting, &message{key: key, ID: q.sent, Body: body})
}

// hide gives a message a new handle, with the characters that need escaping.
func (q *queue) hide(m *message, d time.Duration) {
	delete(q.held, m.Handle)
	q.handles++
	m.Handle, m.visible = fmt.Sprintf("%d+/%d==", m.ID, q.handles), time.Now().Add(d)
	q.held[m.Handle], m.Next = m, m.visible.UnixMilli()
}

func (q *queue) find(handle string) *message {
	if m := q.held[handle]; m != nil && time.Now().Before(m.visible) {
		return m
	}
	return nil
}

func (s *Server) take(most int) (taken []message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q, now := &s.queue, time.Now()
	for handle, m := range q.held {
		if !now.Before(m.visible) {
			delete(q.held, handle)
			q.waiting = append(q.waiting, m)
		}
	}
	for ; len(taken) < most && len(q.waiting) > 0; q.waiting = q.waiting[1:] {
		m := q.waiting[0]
		if m.Dequeues++; m.Dequeues > 1 {
			q.stats.Redeliveries++
		}
		q.hide(m, s.options.Visibility)
		taken = append(taken, *m)
	}
	slices.Reverse(taken) // SMQ promises no order
	return taken
}

func (s *Server) serveSMQ(w http.ResponseWriter, r *http.Request, body []byte) {
	switch code := s.judgeSMQ(r); {
	case code != "":
		refuse(w, http.StatusForbidden, code)
	case r.URL.Path != "/queues/"+Queue+"/messages":
		refuse(w, http.StatusNotFound, "QueueNotExist")
	case r.URL.Query().Has("peekonly"):
		s.peek(w)
	case r.Method == http.MethodGet:
		s.receive(w, r)
	case r.Method == http.MethodPut:
		s.extend(w, r)
	case r.Method == http.MethodDelete:
		s.deleteMessages(w, body)
	default:
		refuse(w, http.StatusBadRequest, "InvalidArgument")
	}
}

func (s *Server) peek(w http.ResponseWriter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue.waiting) == 0 {
		refuse(w, http.StatusNotFound, "MessageNotExist")
		return
	}
	answer(w, http.StatusOK, "Message", s.queue.waiting[0])
}

func (s *Server) receive(w http.ResponseWriter, r *http.Request) {
	most, _ := strconv.Atoi(r.URL.Query().Get("numOfMessages"))
	wait, _ := strconv.Atoi(r.URL.Query().Get("waitseconds"))
	if most < 1 || most > 16 || wait < 0 || wait > 30 {
		refuse(w, http.StatusBadRequest, "InvalidArgument")
		return
	}
	for deadline := time.Now().Add(time.Duration(wait) * time.Second); r.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
		if taken := s.take(most); taken != nil {
			answer(w, http.StatusOK, "Messages", struct{ Message []message }{taken})
			return
		} else if !time.Now().Before(deadline) {
			break
		}
	}
	refuse(w, http.StatusNotFound, "MessageNotExist")
}

func (s *Server) extend(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	seconds, _ := strconv.Atoi(cmp.Or(query.Get("VisibilityTimeout"), query.Get("visibilityTimeout")))
	s.mu.Lock()
	defer s.mu.Unlock()
	switch m := s.queue.find(cmp.Or(query.Get("ReceiptHandle"), query.Get("receiptHandle"))); {
	case seconds < 1 || seconds > 43200:
		refuse(w, http.StatusBadRequest, "InvalidArgument")
	case m == nil:
		refuse(w, http.StatusNotFound, "MessageNotExist")
	default:
		s.queue.stats.Extensions++
		s.queue.hide(m, time.Duration(seconds)*time.Second)
		answer(w, http.StatusOK, "ChangeVisibility", struct {
			ReceiptHandle   string
			NextVisibleTime int64
		}{m.Handle, m.Next})
	}
}

func (s *Server) deleteMessages(w http.ResponseWriter, body []byte) {
	var request struct{ ReceiptHandle []string }
	if xml.Unmarshal(body, &request) != nil || len(request.ReceiptHandle) == 0 || len(request.ReceiptHandle) > 16 {
		refuse(w, http.StatusBadRequest, "InvalidArgument")
		return
	}
	type failure struct{ ErrorCode, ErrorMessage, ReceiptHandle string }
	var failures []failure
	for _, handle := range request.ReceiptHandle {
		if code := s.deleteMessage(handle); code != "" {
			failures = append(failures, failure{code, "refused by the test server", handle})
		}
	}
	if failures == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	answer(w, http.StatusNotFound, "Errors", struct{ Error []failure }{failures})
}

func (s *Server) deleteMessage(handle string) (code string) {
	s.mu.Lock()
	m, hook := s.queue.find(handle), s.hooks.Acknowledge
	s.mu.Unlock()
	if m == nil {
		return "MessageNotExist"
	} else if hook != nil && !hook(m.key) {
		return "InternalError"
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.queue.held, handle)
	return ""
}
