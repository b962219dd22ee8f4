package deliver

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/deadletter"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// journal is a store that notes the values that it is given.
type journal struct {
	state.Store
	events []string
}

func (j *journal) Apply(_ context.Context, changes state.Changes) error {
	for _, c := range changes {
		j.events = append(j.events, "stored "+string(c.Value))
	}
	return nil
}

// idleLane returns a link to a target with one lane, which does only what the test makes it do.
func idleLane(s *Shared, keeps pb.TargetTraits_Keeps) (*config.Link, *lane) {
	target := &config.Target{Traits: &pb.TargetTraits{Keeps: keeps}, Options: config.TargetOptions{BatchSize: 100, MaxBytes: 1 << 20}}
	o := &Target{Shared: s, Config: target}
	o.lanes = []*lane{newLane(o, monitor.FirstLane)}
	return &config.Link{Target: target}, o.lanes[0]
}

func TestAPositionIsStoredOnlyAfterAllBeforeItAndThenCommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := new(journal)
		s := &Shared{Store: j, Letters: new(deadletter.Box), Records: new(batch.Pool)}
		to, idle := idleLane(s, pb.TargetTraits_KEEPS_LOG)
		l := NewLedger(s, idle.only(), func(mark uint64) { j.events = append(j.events, fmt.Sprint("committed ", mark)) })
		go l.Run(t.Context()) //nolint:errcheck // the journal cannot fail
		defer l.Close()
		var batches []*batch.Batch
		for seq := range uint64(3) {
			b := batch.NewProcessed(t.Context(), "in", to, make([]record.Record, 1))
			b.Mark, b.Changes = seq+1, state.Changes{{Key: []byte("position"), Value: fmt.Append(nil, seq+1)}}
			if batches = append(batches, b); l.Send(t.Context(), b) != nil {
				t.Fatal("the batch was not taken")
			}
		}
		for _, step := range []struct {
			delivered int
			want      []string
		}{{2, nil}, {0, []string{"stored 1", "committed 1"}}, {1, []string{"stored 3", "committed 3"}}} {
			batches[step.delivered].Finish(1)
			time.Sleep(time.Minute) // of the test's own clock
			synctest.Wait()
			if got := j.events[max(len(j.events)-2, 0):]; !slices.Equal(got, step.want) {
				t.Errorf("after batch %d: got %v, want %v", step.delivered+1, j.events, step.want)
			}
		}
	})
}

func TestAWriteHoldsEachDocumentOnce(t *testing.T) {
	change := func(id, routing string, version int64) record.Record {
		return record.Record{Op: record.Update, Version: version, Address: record.Address{ID: []byte(id), Routing: []byte(routing)}}
	}
	records := []record.Record{change("a", "", 1), change("b", "x", 2), change("a", "", 3), change("b", "y", 4), change("a", "", 0)}
	for keeps, want := range map[pb.TargetTraits_Keeps]string{
		pb.TargetTraits_KEEPS_LOG:             "0:a1 0:b2 0:a3 0:b4 0:a0 ",
		pb.TargetTraits_KEEPS_LATEST:          "0:a3 0:b2 1:b4 1:a0 ",
		pb.TargetTraits_KEEPS_LATEST_SEES_ALL: "0:a1 0:b2 1:a3 1:b4 2:a0 ",
	} {
		to, l := idleLane(new(Shared), keeps)
		l.distribute(batch.NewProcessed(t.Context(), "in", to, records).Shipments[0])
		l.take()
		written, got := l.arrange(), ""
		for _, s := range l.slots {
			got += fmt.Sprintf("%d:%s%d ", s.wave, s.record().ID, s.record().Version)
		}
		if got != want || written != len(records) {
			t.Errorf("%s: got %s and %d written, want %s", keeps, got, written, want)
		}
	}
}
