package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// A drift is a first copy into a real search server, whose index is then damaged, verified, repaired and verified
// again while the source is written to.
type drift struct{ searchCopy }

// damaged is how many documents are deleted, how many altered, and how many left over.
const damaged = 10

func (d drift) prepare(ctx context.Context, l *lab) ([]contender, error) {
	if err := d.start(ctx, l); err != nil {
		return nil, err
	}
	var copied result
	return []contender{
		// It is four passes in one, and so is not held to the time limit of a run.
		director(l, "verify").enter(func(_ context.Context, l *lab, t tool) (verified result, err error) {
			copied, verified, err = d.run(ctx, l, t)
			return verified, err
		}),
		director(l, "its first copy").enter(func(context.Context, *lab, tool) (result, error) { return copied, nil }),
	}, nil
}

func (d drift) run(ctx context.Context, l *lab, t tool) (copied, verified result, err error) {
	var first *exec.Cmd
	copying := t
	copying.command = func(ctx context.Context, l *lab, j job) (_ *exec.Cmd, err error) {
		first, err = t.command(ctx, l, j)
		return first, err
	}
	if copied, err = d.searchCopy.run(ctx, l, copying); err != nil {
		return copied, verified, err
	}
	if err := d.damage(ctx); err != nil {
		return copied, verified, err
	}
	again := exec.Command(first.Path, first.Args[1:]...)
	again.Dir = first.Dir
	verified, err = l.observe(ctx, again, func(ctx context.Context, process *testbed.Process) (end time.Time, err error) {
		writing, stop := context.WithCancel(ctx)
		var writer errgroup.Group
		writer.Go(func() error { return d.write(writing, l) })
		defer func() { stop(); err = errors.Join(err, writer.Wait()) }()
		if err := process.Until(ctx, func(context.Context) error { return awaitStart(process) }); err != nil {
			return end, err
		}
		if err := verify(ctx, again, driftCounts{Missing: damaged, Stale: damaged, Extra: damaged}); err != nil {
			return end, err
		}
		return time.Now(), errors.Join(
			verify(ctx, again, driftCounts{Missing: damaged, Stale: damaged, Extra: damaged, Repaired: 3 * damaged}, "--repair"),
			verify(ctx, again, driftCounts{}),
		)
	})
	verified.documents, verified.cpu = d.data.count, verified.cpu/3
	return copied, verified, err
}

func awaitStart(process *testbed.Process) error {
	if !strings.Contains(process.Output(), "msg=started") {
		return errors.New("director has not started")
	}
	return nil
}

func (d drift) damage(ctx context.Context) (err error) {
	at := func(n int) string { return d.index() + "/_doc/" + documentID(n).Hex() }
	for n := range damaged {
		err = errors.Join(err,
			d.server.Do(ctx, http.MethodDelete, at(n), "", nil),
			d.server.Do(ctx, http.MethodPut, at(damaged+n), `{"status":"lost"}`, nil),
			d.server.Do(ctx, http.MethodPut, at(2*d.data.count+n)+fmt.Sprint("?version_type=external&version=", time.Now().Unix()<<32), `{}`, nil),
		)
	}
	return err
}

// write updates, inserts and deletes 300 documents a second, but none that is damaged. It leaves as many as it found.
func (d drift) write(ctx context.Context, l *lab) (err error) {
	collection, lasting := l.mongo.Client.Database(database).Collection(d.data.name()), context.WithoutCancel(ctx)
	ticks := time.NewTicker(10 * time.Millisecond)
	defer ticks.Stop()
	for n := 0; ctx.Err() == nil && err == nil; n++ {
		passing := d.data.count + n%d.data.count
		err = insert(lasting, collection, d.data.shape, passing, passing+1)
		_, updating := collection.UpdateByID(lasting, documentID(2*damaged+rand.IntN(d.data.count-2*damaged)), bson.M{"$inc": bson.M{"revision": 1}})
		<-ticks.C
		_, deleting := collection.DeleteOne(lasting, bson.M{"_id": documentID(passing)})
		err = errors.Join(err, updating, deleting)
	}
	return err
}

type driftCounts struct{ Missing, Stale, Extra, Repaired, Foreign, Unchecked int }

// verify runs that command beside a running director, and demands its counts.
func verify(ctx context.Context, running *exec.Cmd, want driftCounts, flags ...string) error {
	cmd := exec.CommandContext(ctx, running.Path, append([]string{"verify", "--state", "state", "--format", "json"}, flags...)...)
	var complaints bytes.Buffer
	cmd.Dir, cmd.Stderr = running.Dir, &complaints
	output, err := cmd.Output()
	var reports []driftCounts
	if json.Unmarshal(output, &reports) != nil || len(reports) != 1 || reports[0] != want {
		return errors.Join(fmt.Errorf("verify %v must find %+v, and says: %s%s", flags, want, output, &complaints), err)
	}
	return nil
}
