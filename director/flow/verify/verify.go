// Package verify compares a target with what the routes make of its source. [Run] reports the differences and may
// repair them, and [Prune] removes after a copy what the source no longer holds. Both are an audit, whose comment gives
// the method.
package verify

import (
	"context"
	"errors"
	"fmt"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/read"
	"github.com/datastream-director/datastream/pipelines"
)

// Request asks for targets to be compared with what their routes make of the sources.
type Request struct {
	// Target is empty for all.
	Target string `json:"target,omitempty"`
	Repair bool   `json:"repair,omitempty"`
	// Sample is the share of the documents to compare, up to 1. 0 is all.
	Sample float64 `json:"sample,omitempty"`
	// Rate is the most documents to read in a second, from a source or a target. 0 is no limit.
	Rate int `json:"rate,omitempty"`
	// Progress, if set, is told of each number of documents that have been compared.
	Progress func(compared int64) `json:"-"`
}

// IsWhole reports whether every document is to be compared.
func (v Request) IsWhole() bool { return v.Sample <= 0 || v.Sample >= 1 }

// ErrCopying reports a target that cannot be verified yet.
var ErrCopying = errors.New("it still awaits a copy; let director run until that is done, and verify then")

// Unverifiable returns why an input's documents in a target cannot be verified, if they cannot.
func Unverifiable(in *config.Input, t *config.Target) string {
	switch {
	case !t.Mirrors():
		return "it keeps a log or a history, which the source as it is now says nothing about"
	case t.Options.Debug.DontSendLogs:
		return "it is a dry run"
	case !t.Traits.Compares:
		return "its plugin cannot compare documents"
	case !in.Traits.Changes:
		return fmt.Sprintf("input %s sends events, which cannot be read again", in.Name)
	case !in.Traits.LooksUp:
		return fmt.Sprintf("input %s cannot read documents again", in.Name)
	case t.Address.Reads()&(pipelines.ReadsTime|pipelines.ReadsOp|pipelines.ReadsBefore|pipelines.ReadsChanged) != 0:
		return "where it puts a document depends on the change that was made to it, which the source no longer tells"
	}
	return ""
}

// Run audits what an input has written to one target, between two reads if the input does not follow.
func Run(ctx context.Context, s *read.Input, target string, v Request) (report Report, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-s.Ended:
			cancel(read.ErrInterrupted)
		case <-ctx.Done():
		}
	}()
	err = s.Alone(ctx, func() error {
		return withAudit(ctx, s, target, v, func(a *audit) error {
			err := a.verify(ctx)
			report = a.report
			return err
		})
	})
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return report, err
}
