package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/datastream-director/datastream/director/host"
	pb "github.com/datastream-director/datastream/plugins/proto"
)

// crashesToBlame is how often a record must crash a plugin, with nothing else under way, to become a dead letter.
const crashesToBlame = 3

// deliver returns when each record is written or has a dead letter, and counts the latter. It fails only when ctx ends.
func (l *lane) deliver(ctx context.Context, slots []slot) (rejected int, err error) {
	if l.target.Options.Debug.DontSendLogs {
		l.log.Debug("a dry run skips a write", "records", len(slots))
		return 0, nil
	}
	d := delivery{lane: l}
	err = d.run(ctx, slots, false)
	return d.rejected, err
}

type delivery struct {
	*lane
	rejected int
}

// run writes until nothing is left to retry. Records that have crashed the plugin are suspect, and are halved
// until the one at fault is alone.
func (d *delivery) run(ctx context.Context, slots []slot, suspect bool) error {
	pause, crashes := newPause(), 0
	for {
		failures, err := d.write(ctx, slots, suspect)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if errors.Is(err, host.ErrCrashed) && d.survivesAnEmptyWrite(ctx) {
			d.health.report(d.aspect, err)
			if half := len(slots) / 2; suspect && half > 0 {
				return errors.Join(d.run(ctx, slots[:half], true), d.run(ctx, slots[half:], true))
			}
			if suspect {
				crashes++
			}
			if suspect = true; crashes == crashesToBlame {
				failures, err = []*pb.Failure{{Rejected: true, Reason: "this record crashes the plugin: " + err.Error()}}, nil
			}
		}
		if err == nil {
			again, reason := d.judge(slots, failures)
			if len(again) == len(slots) {
				err = errors.New(reason)
			} else {
				pause.Reset()
			}
			slots = again
		}
		if d.health.report(d.aspect, err); len(slots) == 0 {
			return nil
		}
		if err := sleep(ctx, pause.NextBackOff()); err != nil {
			return err
		}
	}
}

// survivesAnEmptyWrite tells a plugin that some record crashes from one that crashes whatever it gets.
func (d *delivery) survivesAnEmptyWrite(ctx context.Context) bool {
	_, err := d.write(ctx, nil, true)
	return err == nil
}

// judge makes dead letters of the rejected records, and returns those to send again with the reason for one.
func (d *delivery) judge(slots []slot, failures []*pb.Failure) (again []slot, reason string) {
	slices.SortStableFunc(failures, func(a, b *pb.Failure) int { return cmp.Compare(a.Index, b.Index) })
	for _, f := range slices.CompactFunc(failures, func(a, b *pb.Failure) bool { return a.Index == b.Index }) {
		s := slots[f.Index]
		if !f.Rejected {
			again, reason = append(again, s), f.Reason
			continue
		}
		d.rejected += s.counts()
		s.shipment.batch.addLetter(s.shipment.letter(s.shipment.source(int(s.index)), f.Reason))
	}
	return again, reason
}

// write makes one call.
func (l *lane) write(ctx context.Context, slots []slot, alone bool) ([]*pb.Failure, error) {
	lock := l.alone.RLocker()
	if alone {
		lock = &l.alone
	}
	lock.Lock()
	defer lock.Unlock()
	p, err := l.supervisor.Process(ctx)
	if err != nil {
		return nil, err
	}
	l.packer.Reset()
	for _, s := range slots {
		l.packer.Add(s.record())
	}
	limit := cmp.Or(time.Duration(l.target.Traits.WriteLimitSeconds)*time.Second, time.Minute)
	hung := time.AfterFunc(limit, func() { p.Stop(fmt.Errorf("the plugin did not finish a write within %s, and was replaced", limit)) })
	defer hung.Stop()
	response, err := p.Write(ctx, l.packer.Batch())
	if err != nil {
		return nil, p.Explain(err)
	}
	if slices.ContainsFunc(response.Failures, func(f *pb.Failure) bool { return int(f.Index) >= len(slots) }) {
		return nil, errors.New("the plugin reported a failure for a record that it was not sent; ask its author")
	}
	l.counts.addOwn(response.Counts)
	l.log.Debug("wrote", "records", len(slots), "failures", len(response.Failures))
	return response.Failures, nil
}
