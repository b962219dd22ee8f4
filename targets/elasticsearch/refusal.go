package elasticsearch

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	indexNotFound    = "index_not_found_exception"
	invalidIndexName = "invalid_index_name_exception"
	versionConflict  = "version_conflict_engine_exception"
)

// A refusal is the server's error for a request, or for one item of it.
type refusal struct {
	status int
	kind   string
	reason string // with its causes
	// byProcessor says that an ingest processor failed on the document.
	byProcessor bool
}

func refusalOf(status int, fault gjson.Result) *refusal {
	r := &refusal{status: status, kind: fault.Get("type").Str, reason: fault.Str}
	for cause := fault; cause.IsObject(); cause = cause.Get("caused_by") {
		if reason := cause.Get("reason").Str; !strings.Contains(r.reason, reason) {
			r.reason = strings.TrimPrefix(r.reason+": "+reason, ": ")
		}
		r.byProcessor = r.byProcessor || cause.Get("header.processor_type").Exists() || isProcessorFault(cause.Get("type").Str)
	}
	const longest = 2000 // a reason may quote the whole value
	if len(r.reason) > longest {
		r.reason = strings.ToValidUTF8(r.reason[:longest], "") + "…"
	}
	return r
}

// isProcessorFault knows the faults by their types, since only some servers name the processor.
func isProcessorFault(kind string) bool {
	switch kind {
	case "fail_processor_exception", "ingest_processor_exception", "find_match", "tika_exception",
		"class_cast_exception", "index_out_of_bounds_exception", "string_index_out_of_bounds_exception":
		return true
	}
	return false
}

// isRefusal reports whether err is a refusal of that kind.
func isRefusal(err error, kind string) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.kind == kind
}

func (r *refusal) Error() string {
	what := fmt.Sprintf("the server answered %d %s", r.status, cmp.Or(r.kind, http.StatusText(r.status)))
	if r.reason != "" {
		what += " (" + r.reason + ")"
	}
	return what + "; " + r.remedy()
}

func (r *refusal) remedy() string {
	switch {
	case r.status == http.StatusUnauthorized:
		return "check username and password, or api_key"
	case r.kind == "cluster_block_exception":
		return "lift the block, and free disk space if that caused it"
	case r.status == http.StatusForbidden && r.kind == "":
		return "check the credentials and any proxy in between; with aws, the keys, the region and the domain's access policy"
	case r.status == http.StatusForbidden:
		return "grant the user that privilege"
	case r.kind == "index_closed_exception":
		return "open the index"
	case r.kind == indexNotFound:
		return "create the index, or set template so that director does"
	case r.lacksPipeline():
		return "create the pipeline, or correct ingest_pipeline"
	case r.lacksWriteIndex():
		return "mark one index of the alias with is_write_index"
	case r.lacksShards():
		return "remove unused indexes, or raise the cluster's limit on shards"
	case r.status == http.StatusRequestEntityTooLarge:
		return "raise the size limit of the server or its proxy, or trim the document in a pipeline"
	case r.kind == invalidIndexName:
		return "change index"
	case r.status == http.StatusGone:
		return "a serverless project does not offer this"
	case r.status == http.StatusConflict:
		return "start what the index or its ingest pipeline needs, such as a model"
	case r.byProcessor:
		return "correct the document or the ingest pipeline"
	case r.status == http.StatusTooManyRequests:
		return "lower concurrency or max_bytes if this lasts"
	case r.status >= http.StatusInternalServerError:
		return "check the health of the cluster, and of any proxy in between"
	case r.status == http.StatusBadRequest && r.kind != "":
		return "correct the document, reshape it in a pipeline, or change the index's mapping"
	}
	return "check urls, and any proxy in between"
}

func (r *refusal) lacksPipeline() bool {
	return r.says("pipeline with id [") || r.says("Pipeline processor configured for non-existent pipeline")
}

func (r *refusal) lacksWriteIndex() bool { return r.says("no write index is defined") }

func (r *refusal) lacksShards() bool {
	return r.kind == "validation_exception" || r.says("Validation Failed: 1: this action would add")
}

func (r *refusal) needsDataStream() bool { return r.says("only write ops with an op_type of create") }

func (r *refusal) blamesEmptyName() bool {
	return strings.Contains(strings.ToLower(r.reason), "field name cannot")
}

// says looks only at the start of the reason, because the rest may quote a document.
func (r *refusal) says(start string) bool { return strings.HasPrefix(r.reason, start) }

// isPermanent reports whether an item was refused for what its own record holds. The status alone cannot tell:
// some faults of the index or the cluster also come as 400, and a processor's verdict can come as 500.
func (r *refusal) isPermanent() bool {
	passing := []string{"index_closed_exception", "cluster_block_exception", "index_creation_exception", "circuit_breaking_exception"}
	switch {
	case slices.Contains(passing, r.kind), r.lacksPipeline(), r.lacksWriteIndex(), r.lacksShards():
		return false
	case r.status == http.StatusInternalServerError:
		return r.byProcessor
	}
	return r.status == http.StatusBadRequest || r.status == http.StatusRequestEntityTooLarge
}
