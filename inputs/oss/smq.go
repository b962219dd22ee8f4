package oss

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aliyun/alibabacloud-oss-go-sdk-v2/oss/credentials"
)

const (
	// batchSize is the most messages that SMQ gives or deletes at once.
	batchSize = 16
	// callTimeout outlasts the longest poll.
	callTimeout = 40 * time.Second
	// replyBytes has room for a batch of the largest messages, escaped.
	replyBytes = 8 << 20
)

// A queue is a client of one SMQ queue.
type queue struct {
	client   *http.Client
	endpoint string
	name     string
	keys     credentials.CredentialsProvider
}

type message struct {
	ID          string `xml:"MessageId"`
	Handle      string `xml:"ReceiptHandle"`
	Body        string `xml:"MessageBody"`
	NextVisible int64  `xml:"NextVisibleTime"`
	// hiddenFor is the time until the message is given out again, by the server's clock. It may be a second too long.
	hiddenFor time.Duration
}

type queueError struct{ Code, Message string }

func (e *queueError) Error() string { return e.Code + ": " + e.Message }

// A reply holds whatever the root element has of these.
type reply struct {
	XMLName  xml.Name
	Messages []message `xml:"Message"`
	Handle   string    `xml:"ReceiptHandle"`
	Failures []struct {
		Code    string `xml:"ErrorCode"`
		Message string `xml:"ErrorMessage"`
		Handle  string `xml:"ReceiptHandle"`
	} `xml:"Error"`
	date time.Time
}

// receive returns no messages if none comes within the wait.
func (q *queue) receive(ctx context.Context, waitSeconds int) ([]message, error) {
	r, err := q.call(ctx, http.MethodGet, fmt.Sprintf("?numOfMessages=%d&waitseconds=%d", batchSize, waitSeconds), nil)
	if err != nil && codeOf(err) != messageNotExist {
		return nil, explain("receive from queue "+q.name, "mns:BatchReceiveMessage", err)
	}
	for i := range r.Messages {
		r.Messages[i].hiddenFor = time.UnixMilli(r.Messages[i].NextVisible).Sub(r.date)
	}
	return r.Messages, nil
}

func (q *queue) peek(ctx context.Context) error {
	if _, err := q.call(ctx, http.MethodGet, "?peekonly=true", nil); codeOf(err) != messageNotExist {
		return explain("look into queue "+q.name, "mns:PeekMessage", err)
	}
	return nil
}

// isExpired knows the codes of a handle that is of no more use. Its message will come again.
func isExpired(code string) bool { return code == messageNotExist || code == "ReceiptHandleError" }

// hide returns the message's new handle, or nothing if the old one has expired.
func (q *queue) hide(ctx context.Context, handle string, d time.Duration) (string, error) {
	r, err := q.call(ctx, http.MethodPut, fmt.Sprintf("?ReceiptHandle=%s&VisibilityTimeout=%d", url.QueryEscape(handle), d/time.Second), nil)
	if isExpired(codeOf(err)) {
		return "", nil
	}
	return r.Handle, explain("extend a message's visibility in queue "+q.name, "mns:ChangeMessageVisibility", err)
}

// remove returns the handles that are worth another try.
func (q *queue) remove(ctx context.Context, handles []string) (left []string, err error) {
	body, err := xml.Marshal(struct {
		XMLName xml.Name `xml:"http://mns.aliyuncs.com/doc/v1/ ReceiptHandles"`
		Handles []string `xml:"ReceiptHandle"`
	}{Handles: handles})
	if err != nil {
		return handles, err
	}
	r, err := q.call(ctx, http.MethodDelete, "", append([]byte(xml.Header), body...))
	if isExpired(codeOf(err)) {
		return nil, nil
	} else if err != nil {
		left = handles
	}
	for _, failure := range r.Failures {
		if !isExpired(failure.Code) {
			left, err = append(left, failure.Handle), &queueError{failure.Code, failure.Message}
		}
	}
	return left, explain("delete from queue "+q.name, "mns:BatchDeleteMessage", err)
}

func (q *queue) call(ctx context.Context, method, query string, body []byte) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	keys, err := q.keys.GetCredentials(ctx)
	if err != nil {
		return reply{}, err
	}
	resource := "/queues/" + q.name + "/messages" + query
	request, err := http.NewRequestWithContext(ctx, method, q.endpoint+resource, bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	request.Header.Set("Content-Type", "text/xml;charset=UTF-8")
	request.Header.Set("Date", time.Now().UTC().Format(http.TimeFormat))
	request.Header.Set("X-Mns-Version", "2015-06-06")
	if keys.SecurityToken != "" {
		request.Header.Set("Security-Token", keys.SecurityToken)
	}
	request.Header.Set("Authorization", "MNS "+keys.AccessKeyID+":"+sign(keys.AccessKeySecret, method, request.Header, resource))
	response, err := q.client.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	return parseReply(response)
}

// parseReply goes by the root element, since a partly failed delete has no status of its own.
func parseReply(response *http.Response) (r reply, err error) {
	data, err := io.ReadAll(io.LimitReader(response.Body, replyBytes))
	if err != nil || response.StatusCode == http.StatusNoContent {
		return reply{}, err
	}
	if r.date, err = http.ParseTime(response.Header.Get("Date")); err != nil {
		r.date = time.Now()
	}
	if xml.Unmarshal(data, &r) == nil && slices.Contains([]string{"Messages", "Message", "ChangeVisibility", "Errors"}, r.XMLName.Local) {
		return r, nil
	}
	refusal := new(queueError)
	_ = xml.Unmarshal(data, refusal) // a gateway may answer in plain text
	return reply{}, &queueError{cmp.Or(refusal.Code, response.Status), cmp.Or(refusal.Message, "the reply is not from SMQ; check mns_settings.endpoint if this lasts")}
}

// sign takes the path and query exactly as they are sent.
func sign(secret, method string, header http.Header, resource string) string {
	var names []string
	for name := range header {
		if name = strings.ToLower(name); strings.HasPrefix(name, "x-mns-") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	parts := []string{method, header.Get("Content-MD5"), header.Get("Content-Type"), header.Get("Date")}
	for _, name := range names {
		parts = append(parts, name+":"+header.Get(name))
	}
	mac := hmac.New(sha1.New, []byte(secret))
	mac.Write([]byte(strings.Join(append(parts, resource), "\n")))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
