package processors

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/expression"
	"github.com/datastream-director/datastream/pipelines/item"
)

type (
	// edit changes an item that has a body.
	edit func(*item.Item) error
	// flow appends the items that go on, which may be none or many, and sees those without a body too. It returns
	// Passed if it appends any, or fails.
	flow func(it *item.Item, out []*item.Item) ([]*item.Item, item.Verdict, error)
)

// Traits is what steps may do to a record, as far as can be told before they run.
type Traits struct {
	Reads    item.Reads
	Drops    bool
	Excludes bool // drops because of the body
	Splits   bool
	Steers   bool // writes $meta.address
}

func (t *Traits) include(other Traits) {
	*t = Traits{t.Reads | other.Reads, t.Drops || other.Drops, t.Excludes || other.Excludes, t.Splits || other.Splits, t.Steers || other.Steers}
}

// Sequence is steps that run one after another.
type Sequence struct {
	Traits
	steps []*step
}

// Extend adds the steps of another sequence.
func (s *Sequence) Extend(other Sequence) {
	s.include(other.Traits)
	s.steps = append(s.steps, other.steps...)
}

// Empty reports whether there are no steps.
func (s *Sequence) Empty() bool { return len(s.steps) == 0 }

// Run appends the items that come out, or says why none did. On an error it returns out as it was.
func (s *Sequence) Run(it *item.Item, out []*item.Item) ([]*item.Item, item.Verdict, error) {
	return run(s.steps, it, out)
}

func run(steps []*step, it *item.Item, out []*item.Item) ([]*item.Item, item.Verdict, error) {
	start := len(out)
	for i, s := range steps {
		watcher := it.Watcher()
		if watcher != nil {
			watcher.Before(s.shown(), it)
		}
		results, verdict, err := s.run(it, out)
		if watcher != nil {
			watcher.After(s.shown(), results[start:], err)
		}
		switch {
		case err != nil:
			return out, item.Passed, err
		case len(results) == start:
			return out, verdict, nil
		case len(results) > start+1:
			return runEach(steps[i+1:], results, start)
		}
		it, out = results[start], results[:start]
	}
	return append(out, it), item.Passed, nil
}

// runEach replaces the items from start on with what the steps make of them.
func runEach(steps []*step, items []*item.Item, start int) ([]*item.Item, item.Verdict, error) {
	end, strongest := len(items), item.Passed
	for _, it := range items[start:end] {
		results, verdict, err := run(steps, it, items)
		if err != nil {
			return items[:start], item.Passed, err
		}
		items, strongest = results, max(strongest, verdict)
	}
	if len(items) > end {
		strongest = item.Passed
	}
	return slices.Delete(items, start, end), strongest, nil
}

// step is a processor with the settings that all of them share. It has an edit or a flow.
type step struct {
	Traits
	place
	condition     *expression.Condition
	edit          edit
	flow          flow
	ignoreFailure bool
	onFailure     Sequence
	first, last   bool // in its pipeline
}

func (s *step) shown() item.Step {
	return item.Step{
		Pipeline: s.pipeline, Position: s.position, Processor: s.processor, Tag: s.tag,
		First: s.first, Last: s.last, Nested: strings.Contains(s.position, "."),
	}
}

// place says where a step stands in the config.
type place struct{ pipeline, position, processor, tag string }

// StepError is the failure of a step on one record. Only the message of a fail step quotes the record's values.
type StepError struct {
	place
	Err error
}

func (e *StepError) Error() string {
	switch {
	case e.pipeline == "":
		return fmt.Sprintf("%s: %v", e.processor, e.Err)
	case e.tag == "":
		return fmt.Sprintf("pipeline %q, step %s (%s): %v", e.pipeline, e.position, e.processor, e.Err)
	}
	return fmt.Sprintf("pipeline %q, step %s (%s, tag %q): %v", e.pipeline, e.position, e.processor, e.tag, e.Err)
}

func (e *StepError) Unwrap() error { return e.Err }

func (s *step) run(it *item.Item, out []*item.Item) (results []*item.Item, verdict item.Verdict, err error) {
	answer, byMetadata := expression.Yes, true
	if s.flow == nil && !it.HasBody() {
		answer = expression.Unknown
	} else if s.condition != nil {
		answer, byMetadata, err = s.condition.Decide(it)
	}
	switch {
	case err != nil:
	case answer != expression.Yes:
		if !byMetadata && s.Splits {
			it.Withhold(item.ReadsKey | item.ReadsTypedKey)
		}
		return append(out, it), item.Passed, nil
	case s.flow != nil:
		results, verdict, err = s.flow(it, out)
	default:
		results, err = append(out, it), s.edit(it) //nolint:gocritic // out is kept for a failure
	}
	if err == nil {
		err = it.Arena().Spend(0)
	}
	if err != nil {
		results, verdict, err = s.recover(it, out, err)
		byMetadata = !it.HasBody()
	}
	if verdict == item.Skipped && !byMetadata && !it.Spared() {
		verdict = item.Excluded
	}
	return results, verdict, err
}

// recover hands a failure to ignore_failure or on_failure. No step can go on once the budget is spent.
func (s *step) recover(it *item.Item, out []*item.Item, err error) ([]*item.Item, item.Verdict, error) {
	failure, nested := errors.AsType[*StepError](err)
	if !nested {
		failure = &StepError{s.place, err}
	}
	switch {
	case it.Arena().Spend(0) != nil:
	case s.ignoreFailure:
		return append(out, it), item.Passed, nil
	case !s.onFailure.Empty():
		describe(it, failure)
		results, verdict, err := s.onFailure.Run(it, out)
		for _, handled := range results[len(out):] {
			forget(handled)
		}
		return results, verdict, err
	}
	return out, item.Passed, failure
}

func failureFacts() [4]string {
	return [...]string{"on_failure_message", "on_failure_processor_type", "on_failure_processor_tag", "on_failure_pipeline"}
}

func describe(it *item.Item, failure *StepError) {
	for i, text := range [...]string{failure.Err.Error(), failure.processor, failure.tag, failure.pipeline} {
		it.Ingest().Put(failureFacts()[i], document.Text(text))
	}
}

func forget(it *item.Item) {
	for _, name := range failureFacts() {
		it.Ingest().Take(name)
	}
}
