package route

import (
	"context"
	"errors"

	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/flow/retry"
	"github.com/datastream-director/datastream/director/flow/task"
	"github.com/datastream-director/datastream/director/host"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// Processor is a running processor plugin.
type Processor struct {
	retry.Plugin
	Name       string
	monitoring *task.Task
}

// StartProcessor watches the health of a processor until it is closed.
func StartProcessor(name string, supervisor *host.Supervisor, h *monitor.Health) *Processor {
	p := &Processor{Plugin: retry.Plugin{Supervisor: supervisor, Health: h}, Name: name}
	p.monitoring = task.Start(func(running, _ context.Context) { p.Health.Monitor(running, supervisor) })
	return p
}

// Close stops its process.
func (p *Processor) Close() {
	p.monitoring.Finish(context.Background())
	p.Supervisor.Close()
}

// consultation lets pipelines, which take one record at a time, call plugins in batches. A step that has no answer
// yet notes its question and drops the record. The questions then go out together, and the batch is routed again.
type consultation struct {
	stage   stage
	answers map[occasion]*question
	// asked counts the questions of this pass, since a step may meet one record twice at one stage.
	asked map[occasion]int
	open  map[string][]*question // by step
}

// stage is the pipelines of an input, a route or a target, at work on one record of a batch.
type stage struct {
	origin        int32
	route, target string
}

// occasion names a question the same in each pass, even if its body holds the time.
type occasion struct {
	stage
	step, key string
	repeat    int
}

// question is a record, whose body the answer replaces.
type question struct {
	record.Record
	err error
}

func (c *consultation) ask(step string, r *record.Record) (*record.Record, error) {
	if c.answers == nil {
		c.answers, c.asked, c.open = map[occasion]*question{}, map[occasion]int{}, map[string][]*question{}
	}
	first := occasion{stage: c.stage, step: step, key: string(r.Key)}
	this := first
	this.repeat, c.asked[first] = c.asked[first], c.asked[first]+1
	if q := c.answers[this]; q != nil {
		return &q.Record, q.err
	}
	q := &question{Record: *r}
	c.answers[this], c.open[step] = q, append(c.open[step], q)
	return new(record.Record), nil
}

// consult gets the answers to the open questions.
func (c *consultation) consult(ctx context.Context, processors map[string]*Processor) error {
	const mostRecords, mostBytes = 1000, 4 << 20
	for step, questions := range c.open {
		in := retry.Call[*question]{Plugin: &processors[step].Plugin, Activity: monitor.FirstLane, Do: processors[step].process, Reject: func(q *question, reason string) {
			q.err = errors.New(reason)
		}}
		for len(questions) > 0 {
			n := 0
			for size := 0; n < min(len(questions), mostRecords) && size < mostBytes; n++ {
				size += questions[n].Size()
			}
			if err := in.Run(ctx, questions[:n], false); err != nil {
				return err
			}
			processors[step].count(questions[:n])
			questions = questions[n:]
		}
	}
	clear(c.open)
	clear(c.asked)
	return nil
}

func (p *Processor) process(ctx context.Context, plugin *host.Process, questions []*question) ([]*pb.Failure, error) {
	var packer pb.Packer
	for _, q := range questions {
		packer.Add(&q.Record)
	}
	response, err := plugin.Process(ctx, packer.Batch())
	if err != nil {
		return nil, err
	}
	p.Health.Meter.AddOwn(response.Counts)
	answers, err := response.Batch.Unpack(nil)
	if err != nil || len(answers) != len(questions) {
		return nil, errors.Join(errors.New("the plugin did not answer each record once; ask its author"), err)
	}
	failed := map[int]bool{}
	for _, f := range response.Failures {
		failed[int(f.Index)] = true
	}
	for i, q := range questions {
		if !failed[i] {
			q.Format, q.Body = answers[i].Format, answers[i].Body
		}
	}
	return response.Failures, nil
}

// count adds questions that have been answered to the meter.
func (p *Processor) count(questions []*question) {
	total := monitor.Records{In: uint64(len(questions))}
	for _, q := range questions {
		switch {
		case q.err != nil:
			total.DeadLettered++
		case len(q.Body) == 0:
			total.Filtered++
		default:
			total.Written++
		}
	}
	p.Health.Meter.Count(total)
}
