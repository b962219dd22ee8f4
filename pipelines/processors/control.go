package processors

import (
	"errors"
	"slices"
	"strings"

	"github.com/datastream-director/datastream/pipelines/item"
)

type dropSettings struct{}

func declareDrop() Declaration {
	return router(dropSettings.build, Declaration{
		Name: "drop",
		Summary: "Stops the record. If its document is the reason, a mirror deletes what it wrote for the record earlier; " +
			"if its metadata alone is, the target is left as it is.",
		Example: Example{`{ if: status == "draft" }`, `{"status":"draft"}`, ``},
	})
}

func (dropSettings) build(b *builder) flow {
	b.step.Drops = true
	return func(_ *item.Item, out []*item.Item) ([]*item.Item, item.Verdict, error) {
		return out, item.Skipped, nil
	}
}

type failSettings struct {
	Message string `json:"message" required:"true" doc:"The reason, which may hold placeholders. It is stored and logged, so name nothing confidential."`
}

func declareFail() Declaration {
	return router(failSettings.build, Declaration{
		Name:    "fail",
		Summary: "Fails with a message of your own, which makes the record a dead letter.",
		Example: Example{
			`{ if: total < 0, message: "order {{number}} has a negative total" }`,
			`{"number":17,"total":-5}`,
			`pipeline "example", step 1 (fail): order 17 has a negative total`,
		},
	})
}

func (s failSettings) build(b *builder) flow {
	message := b.snippet("message", s.Message)
	return func(it *item.Item, out []*item.Item) ([]*item.Item, item.Verdict, error) {
		return out, item.Passed, errors.New(strings.Clone(message.render(it))) // the error outlives the item
	}
}

type pipelineSettings struct {
	Name                  string `json:"name" required:"true" doc:"The pipeline to run."`
	IgnoreMissingPipeline bool   `json:"ignore_missing_pipeline" doc:"Do nothing if the config has no such pipeline."`
}

func declarePipeline() Declaration {
	return router(pipelineSettings.build, Declaration{
		Name:    "pipeline",
		Summary: "Runs another pipeline, then goes on.",
		Example: Example{`{ name: local_changes, ignore_missing_pipeline: true }`, `{"a":1}`, `{"a":1}`},
		Differences: []string{
			"`name` holds no placeholders, so that lint finds unknown pipelines and cycles. Choose among pipelines with `if`.",
		},
	})
}

func (s pipelineSettings) build(b *builder) flow {
	var called Sequence
	if !s.IgnoreMissingPipeline || slices.ContainsFunc(b.specs, func(spec Spec) bool { return spec.Name == s.Name }) {
		called = b.call("name", s.Name)
	}
	b.step.include(called.Traits)
	return called.Run
}
