package elasticsearch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

func (s *Settings) checkIngest(problems *settings.Problems) {
	if len(s.IngestProcessors) > 0 && s.IngestPipeline == "" {
		problems.Add("ingest_processors", "the pipeline of these processors has no name; set ingest_pipeline")
	}
	for i, processor := range s.IngestProcessors {
		if parsed := gjson.ParseBytes(processor); !parsed.IsObject() || len(parsed.Map()) != 1 {
			problems.Add(settings.Item("ingest_processors", i), "this is not one processor; write it like {attachment: {field: file}}")
		}
	}
}

// installPipeline runs before a process's first write, and again when the server turns out to have lost the pipeline.
func (t *target) installPipeline(ctx context.Context) error {
	if len(t.IngestProcessors) == 0 || t.installed.Load() {
		return nil
	}
	processors, err := json.Marshal(t.IngestProcessors)
	if err != nil {
		return err
	}
	body := fmt.Appendf(nil, `{"description":"Installed by director, from ingest_processors","processors":%s}`, processors)
	_, err = t.client.ask(ctx, esapi.IngestPutPipelineRequest{PipelineID: inPath(t.IngestPipeline), Body: bytes.NewReader(body)})
	if refused, ok := errors.AsType[*refusal](err); ok && refused.status == http.StatusBadRequest {
		return sdk.Fatalf("the server refuses the ingest pipeline %s (%s); correct ingest_processors, or install the server's plugin for them, such as ingest-attachment",
			t.IngestPipeline, refused.reason)
	} else if err != nil {
		return fmt.Errorf("install the ingest pipeline %s: %w", t.IngestPipeline, err)
	}
	t.installed.Store(true)
	return nil
}

// noticeLostPipeline takes a refusal that will be retried.
func (t *target) noticeLostPipeline(err error) {
	if refused, ok := errors.AsType[*refusal](err); ok && refused.lacksPipeline() {
		t.installed.Store(false)
	}
}
