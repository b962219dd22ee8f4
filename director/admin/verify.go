package admin

import (
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"
	"time"

	"github.com/datastream-director/datastream/director/flow/verify"
)

// A verify outlasts any one call, so its command asks after it. One that nobody asks after is given up.
const verifyPoll, verifyPatience = time.Second, 20 * time.Second

type verifyJob struct {
	compared  atomic.Int64
	abandoned *time.Timer

	done    chan struct{}
	reports []verify.Report
	err     error
}

// VerifyStatus says how far a verify has come.
type VerifyStatus struct {
	Compared int64
	Done     bool
	Reports  []verify.Report
}

// StartVerify begins a verify, and returns its id.
func (s *Service) StartVerify(v verify.Request, id *string) error {
	if err := s.awake(context.Background()); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	job, name := &verifyJob{done: make(chan struct{})}, rand.Text()
	job.abandoned = time.AfterFunc(verifyPatience, func() {
		cancel()
		s.verifies.Delete(name)
	})
	s.verifies.Store(name, job)
	*id, v.Progress = name, func(compared int64) { job.compared.Add(compared) }
	go func() {
		defer close(job.done)
		job.reports, job.err = s.Engine.Verify(ctx, v)
	}()
	return nil
}

// AwaitVerify returns when a verify is done, or after a second.
func (s *Service) AwaitVerify(id string, status *VerifyStatus) error {
	found, ok := s.verifies.Load(id)
	if !ok {
		return errors.New("the verify was given up, since its command had fallen silent or its director has changed; run it again")
	}
	job := found.(*verifyJob)
	job.abandoned.Reset(verifyPatience)
	select {
	case <-job.done:
		*status = VerifyStatus{Compared: job.compared.Load(), Done: true, Reports: job.reports}
		return job.err
	case <-time.After(verifyPoll):
		status.Compared = job.compared.Load()
		return nil
	}
}

// Verify returns a report for each target, and meanwhile tells progress how many documents have been compared.
func (c *Client) Verify(ctx context.Context, v verify.Request, progress func(compared int64)) ([]verify.Report, error) {
	id, err := call[string](c, "StartVerify", v)
	for err == nil && ctx.Err() == nil {
		var status VerifyStatus
		if status, err = call[VerifyStatus](c, "AwaitVerify", id); status.Done {
			return status.Reports, err
		} else if err == nil {
			progress(status.Compared)
		}
	}
	return nil, errors.Join(err, ctx.Err())
}
