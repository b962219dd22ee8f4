package elasticsearch

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/plugins/sdk"
)

// An outcome is one item of a bulk reply.
type outcome struct {
	action    action
	index, id string
	status    int
	fault     gjson.Result
	// setAside says that a data stream has refused the document and put it in its failure store, which counts as no error.
	setAside bool
}

// judge gives each operation the verdict that the reply holds for it.
func (b *batch) judge(ctx context.Context, operations []operation) error {
	reply := b.reply.Bytes()
	mayHideFailures := b.isLog() && bytes.Contains(reply, []byte(`"failure_store"`))
	if !mayHideFailures && bytes.HasPrefix(reply, []byte(`{"errors":false`)) {
		return nil
	}
	if !gjson.ValidBytes(reply) {
		return errStranger
	}
	if !mayHideFailures && gjson.GetBytes(reply, "errors").Type == gjson.False {
		return nil
	}
	outcomes := outcomesOf(gjson.GetBytes(reply, "items"))
	if len(outcomes) != len(operations) {
		return errStranger
	}
	outcomes = inOrderOf(operations, outcomes)
	// When OpenSearch cannot parse one document for an ingest pipeline, it gives that error to all the others too.
	accused := func(i int) bool {
		return len(outcomes) > 1 && i < len(outcomes) && outcomes[i].fault.Get("type").Str == "parse_exception"
	}
	for i := 0; i < len(outcomes); {
		end := i
		for accused(end) {
			end++
		}
		var err error
		if end > i {
			err = b.sendInHalves(ctx, operations[i:end])
		} else {
			err, end = b.settle(&operations[i], outcomes[i]), i+1
		}
		if err != nil {
			return err
		}
		i = end
	}
	return nil
}

func (b *batch) sendInHalves(ctx context.Context, operations []operation) error {
	if err := b.send(ctx, operations[:len(operations)/2]); err != nil {
		return err
	}
	return b.send(ctx, operations[len(operations)/2:])
}

func outcomesOf(items gjson.Result) []outcome {
	var outcomes []outcome
	for _, item := range items.ForEach {
		for name, result := range item.ForEach {
			outcomes = append(outcomes, outcome{
				action: action(name.Str), index: result.Get("_index").Str, id: result.Get("_id").Str,
				status: int(result.Get("status").Int()), fault: result.Get("error"), setAside: result.Get("failure_store").Str == "used",
			})
		}
	}
	return outcomes
}

// inOrderOf pairs outcomes with operations by address. Position is not enough: some versions of both servers
// shuffle the items that an ingest pipeline failed or dropped.
func inOrderOf(operations []operation, outcomes []outcome) []outcome {
	byID := make(map[string][]int, len(operations))
	for i, op := range operations {
		byID[string(op.id)] = append(byID[string(op.id)], i)
	}
	ordered := make([]outcome, len(outcomes))
	filled, placed := make([]bool, len(outcomes)), make([]bool, len(outcomes))
	// An alias or a pipeline changes the index, and a pipeline may even change the id, so each round asks for less.
	const sameAddress, sameID, samePosition, anywhere = 0, 1, 2, 3
	for round := range anywhere + 1 {
		for from, o := range outcomes {
			if placed[from] {
				continue
			}
			candidates := byID[o.id]
			switch round {
			case samePosition:
				candidates = []int{from}
			case anywhere:
				candidates = []int{slices.Index(filled, false)}
			}
			for _, to := range candidates {
				op := &operations[to]
				if filled[to] || round <= sameID && op.action != o.action || round == sameAddress && op.index != o.index {
					continue
				}
				ordered[to], filled[to], placed[from] = o, true, true
				break
			}
		}
	}
	return ordered
}

func (b *batch) settle(op *operation, o outcome) error {
	// The status alone is not enough: a model that is not deployed gives 409 too.
	switch conflict := o.fault.Get("type").Str == versionConflict; {
	case o.setAside:
		b.reject(op.record, fmt.Sprintf("the data stream refused the document and put it in its failure store; search %s::failures for the reason, "+
			"and correct the document, the mapping or the ingest pipeline", op.index))
	case o.status == http.StatusOK, o.status == http.StatusCreated:
	case conflict && op.conditional:
		b.retry(op.record, "another system changed the document after it was read; it is read again")
	case conflict && b.records[op.record].Overrides() && !b.isLog():
		b.overrule(*op, o.fault.Get("reason").Str)
	case conflict:
		b.yield(op, o.fault.Get("reason").Str)
	case o.status == http.StatusNotFound && op.action == actionDelete && (!o.fault.Exists() || o.fault.Get("type").Str == indexNotFound):
	default:
		refused := refusalOf(o.status, o.fault)
		switch {
		case refused.needsDataStream():
			return sdk.Fatalf("%s is a data stream; set data_stream: true, or name an index", op.index)
		case refused.isPermanent():
			b.reject(op.record, b.explain(op, refused))
		default:
			b.noticeLostPipeline(refused)
			b.retry(op.record, refused.Error())
		}
	}
	return nil
}

// explain adds where an empty name is, which the server does not say.
func (b *batch) explain(op *operation, refused *refusal) string {
	if refused.blamesEmptyName() {
		_, document, _ := bytes.Cut(b.body[op.start:op.end], []byte("\n"))
		if path, found := blankField(gjson.ParseBytes(document), 0); found {
			return fmt.Sprintf("the field %s has an empty name (%s); rename or remove it", path, refused.reason)
		}
	}
	return refused.Error()
}
