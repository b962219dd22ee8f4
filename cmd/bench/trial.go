package main

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"time"

	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// A trial is one row of a survey: director with one input and one target.
type trial struct {
	name    string
	from    source
	steps   string // processors, in YAML's flow style
	to      destination
	options string        // further properties of the target
	routes  int           // if set, so many share the documents by a condition on the body
	away    time.Duration // the round trip to each server
	cluster bool          // the state is in MongoDB
	// yield is how many documents arrive for each that is read, if not one.
	yield *float64
	// then is what is measured in place of the flow, once that has ended.
	then errand
}

// An endpoint is an input or a target in the config.
type endpoint struct{ Type, Properties string }

// A feed is an input that has documents to give.
type feed struct {
	endpoint
	documents int
	// distinct, if set, is how many different documents those are.
	distinct int
	// follows says that a run cannot be left to end by itself, and deletes that only those count.
	follows, deletes bool
}

// A source and a destination set up one end of a trial, until the lab is closed.
type (
	source      func(context.Context, *lab, trial) (feed, error)
	destination func(context.Context, *lab, trial, feed) (endpoint, counter, error)
)

// A counter says how many documents have arrived.
type counter func(context.Context) (int, error)

// An errand is something done to or beside a running director.
type errand func(ctx context.Context, running *exec.Cmd, process *testbed.Process) (result, error)

// survey compares trials with the first of them.
func survey(trials ...trial) preparation {
	return func(ctx context.Context, l *lab) (contenders []contender, _ error) {
		for _, t := range trials {
			contenders = append(contenders, contender{name: t.name, absent: l.director == "", run: func(_ context.Context, l *lab) (result, error) {
				f, err := t.from(ctx, l, t)
				if err != nil {
					return result{}, err
				}
				ctx, cancel := context.WithTimeout(ctx, max(runTimeout, l.scaledTime(runTimeout))) // it starts only now, since loading may take long
				defer cancel()
				return t.run(ctx, l, f)
			}})
		}
		return contenders, nil
	}
}

func (t trial) run(ctx context.Context, l *lab, f feed) (result, error) {
	want := cmp.Or(f.distinct, f.documents)
	if t.yield != nil {
		want = int(*t.yield * float64(want))
	}
	f.distinct = want
	out, arrived, err := t.to(ctx, l, t, f)
	if err != nil {
		return result{}, err
	}
	complete := func(ctx context.Context) error {
		n, err := arrived(ctx)
		if err == nil && n != want {
			err = fmt.Errorf("%d of %d documents have arrived", n, want)
		}
		return err
	}
	once := !f.follows && t.then == nil
	cmd, err := t.command(ctx, l, f.endpoint, out, once)
	if err != nil {
		return result{}, err
	}
	var afterwards result
	r, err := l.observe(ctx, cmd, func(ctx context.Context, process *testbed.Process) (_ time.Time, err error) {
		if once {
			return itsExit(ctx, process)
		}
		if err = process.Until(ctx, complete); err == nil && t.then != nil {
			afterwards, err = t.then(ctx, cmd, process)
		}
		return time.Now(), err
	})
	if t.then != nil {
		r.elapsed, r.cpu = afterwards.elapsed, afterwards.cpu
	} else if once && err == nil {
		err = complete(ctx)
	}
	r.documents = f.documents
	return r, err
}

func (t trial) command(ctx context.Context, l *lab, in, out endpoint, once bool) (*exec.Cmd, error) {
	flags := []string{fmt.Sprint("--once=", once)}
	if t.cluster {
		c, err := newCrew(ctx, l)
		if err != nil {
			return nil, err
		}
		uri, err := distantMongo(l, c.uri, t.away)
		if err != nil {
			return nil, err
		}
		flags = append(flags, "--state", uri)
	}
	if t.then != nil {
		address, err := testbed.FreeAddr()
		if err != nil {
			return nil, err
		}
		flags = append(flags, "--listen", address)
	}
	out.Properties += ", " + t.options
	return directorCommand(l, "survey.yaml", struct {
		In, Out endpoint
		Steps   string
		Routes  int
	}{in, out, t.steps, max(t.routes, 1)}, flags...)
}
