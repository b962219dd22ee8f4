package elasticsearch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/plugins/sdk"
)

// A handover is the passing of one name to its successor.
type handover struct {
	name, successor, kept string
	// serving is the index behind the name, if there is one. Its aliases all pass to the successor.
	serving string
	aliases gjson.Result
	held    int64 // the documents in it
}

func (h *handover) isDone() bool { return h.serving == h.successor }

// isPlain reports whether the name is that of an index, which must go to make way for the alias.
func (h *handover) isPlain() bool { return h.serving == h.name }

func (t *target) handoverOf(ctx context.Context, name, suffix string) (*handover, error) {
	h := &handover{name: name, successor: name + suffix, kept: keptName(name, suffix)}
	reply, err := t.client.ask(ctx, esapi.IndicesGetAliasRequest{Index: []string{inPath(name)}})
	if err != nil && !isRefusal(err, indexNotFound) {
		return nil, fmt.Errorf("look up %s: %w", name, err)
	}
	for index, about := range reply.ForEach {
		if h.serving != "" {
			return nil, sdk.Fatalf("%s is an alias of several indexes, and a rebuild replaces one; reindex them on the server instead", name)
		}
		if h.serving, h.aliases = index.Str, about.Get("aliases"); h.aliases.Get(gjson.Escape(name) + ".index_routing").Exists() {
			return nil, sdk.Fatalf("the alias %s imposes a routing, which the new index would lack; set routing on the target, and remove the alias's", name)
		}
	}
	return h, nil
}

func (t *target) Swap(ctx context.Context, suffix string, containers []string, force bool) (swapped []*sdk.Swapped, err error) {
	t.catalog.awaitCreations(ctx) // and the swap of a director that has died
	names, err := t.succeeded(ctx, suffix)
	if err != nil {
		return nil, err
	}
	var all, due []*handover
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(names, containers)))) {
		h, err := t.handoverOf(ctx, name, suffix)
		if err != nil {
			return nil, err
		}
		if h.serving != "" || slices.Contains(names, name) {
			if all = append(all, h); !h.isDone() {
				due = append(due, h)
			}
		}
	}
	if err := t.handOver(ctx, due, force); err != nil {
		t.release(context.WithoutCancel(ctx), due)
		if refused, ok := errors.AsType[*refusal](err); ok && (refused.status == http.StatusBadRequest || refused.status == http.StatusForbidden) {
			return nil, sdk.Fatalf("%w", err)
		}
		return nil, err
	}
	for _, h := range all {
		if err := t.putSetting(ctx, h.successor, "index.hidden", "null"); err != nil {
			return nil, err
		}
		kept, err := t.handoverOf(ctx, h.kept, "")
		if err != nil {
			return nil, err
		}
		swapped = append(swapped, &sdk.Swapped{Container: h.name, Successor: h.successor, Kept: kept.serving})
	}
	return swapped, nil
}

// handOver changes what searchers see in its last request alone.
func (t *target) handOver(ctx context.Context, due []*handover, force bool) error {
	var before, after int64
	for _, h := range due {
		err := t.catalog.create(ctx, h.successor)
		if err == nil && h.serving != "" {
			h.held, err = t.count(ctx, h.serving)
		}
		if err != nil {
			return err
		}
		holds, err := t.count(ctx, h.successor)
		if err != nil {
			return err
		}
		before, after = before+h.held, after+holds
	}
	if after < before && !force {
		return sdk.Fatalf("searchers would find %d documents in place of %d, as when others write there too, deletes are ignored or a filter is new", after, before)
	}
	var actions []aliasAction
	for _, h := range due {
		var err error
		if h.isPlain() {
			err = t.clone(ctx, h)
		} else if h.serving != "" {
			err = t.putSetting(ctx, h.serving, "index.hidden", "true") // its alias still shows it
		}
		if err != nil {
			return err
		}
		actions = append(actions, h.actions()...)
	}
	if actions == nil {
		return nil
	}
	body, err := json.Marshal(map[string][]aliasAction{"actions": actions})
	if err == nil {
		_, err = t.client.ask(ctx, esapi.IndicesUpdateAliasesRequest{Body: bytes.NewReader(body)})
	}
	if err != nil {
		return fmt.Errorf("swap the aliases: %w", err)
	}
	return nil
}

// count also makes every document visible to searches.
func (t *target) count(ctx context.Context, index string) (int64, error) {
	reply, err := t.askAllShards(ctx, esapi.IndicesRefreshRequest{Index: []string{inPath(index)}})
	if err == nil {
		reply, err = t.askAllShards(ctx, esapi.CountRequest{Index: []string{inPath(index)}})
	}
	if shards := reply.Get("_shards"); err == nil && shards.Get("successful").Int() < shards.Get("total").Int() {
		err = errors.New("not every shard answered; check the health of the index")
	}
	if err != nil {
		return 0, fmt.Errorf("count the documents of %s: %w", index, err)
	}
	return reply.Get("count").Int(), nil
}

// clone keeps the documents of a plain index, which the swap removes. The server links its files where it can.
func (t *target) clone(ctx context.Context, h *handover) error {
	if err := errors.Join(t.removeClone(ctx, h), t.putSetting(ctx, h.name, "index.blocks.write", "true")); err != nil {
		return err
	}
	body := strings.NewReader(`{"settings":{"index.hidden":true,"index.blocks.write":null}}`)
	if _, err := t.client.ask(ctx, esapi.IndicesCloneRequest{Index: inPath(h.name), Target: inPath(h.kept), Body: body}); err != nil {
		return fmt.Errorf("keep %s as %s: %w", h.name, h.kept, err)
	}
	// Its shards are made from the original's, which must stay until all can be searched.
	const patience = 15 * time.Minute
	for began := time.Now(); ; {
		cloned, err := t.count(ctx, h.kept)
		if err == nil && cloned < h.held {
			return fmt.Errorf("the clone %s has %d of %d documents; stop whatever else changes %s", h.kept, cloned, h.held, h.name)
		} else if err == nil || time.Since(began) > patience {
			return err
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// removeClone removes what an earlier attempt has kept, if the original is still there.
func (t *target) removeClone(ctx context.Context, h *handover) error {
	if !h.isPlain() {
		return nil
	}
	return t.removeIndex(ctx, h.kept)
}

// release lets the old indexes go on as before. It is tried again whenever a swap fails.
func (t *target) release(ctx context.Context, due []*handover) {
	for _, h := range due {
		now, err := t.handoverOf(ctx, h.name, strings.TrimPrefix(h.successor, h.name))
		switch {
		case err != nil || now.isDone() || now.serving == "":
		case now.isPlain():
			err = t.putSetting(ctx, now.serving, "index.blocks.write", "null")
		default:
			err = t.putSetting(ctx, now.serving, "index.hidden", "null")
		}
		if err != nil {
			t.env.Log.Warn("after a failed swap, an index may still be hidden or refuse writes", "index", h.name, "error", err)
		}
	}
}

// aliasAction is one verb with its arguments.
type aliasAction map[string]map[string]json.RawMessage

func newAliasAction(verb, index, alias, options string) aliasAction {
	arguments := map[string]json.RawMessage{}
	for name, value := range gjson.Parse(options).ForEach {
		arguments[name.Str] = json.RawMessage(value.Raw)
	}
	if arguments["index"] = gjson.AppendJSONString(nil, index); alias != "" {
		arguments["alias"] = gjson.AppendJSONString(nil, alias)
	}
	return aliasAction{verb: arguments}
}

func (h *handover) actions() (actions []aliasAction) {
	for alias, options := range h.aliases.ForEach {
		if strings.HasPrefix(alias.Str, h.name+keptMark) { // of an index that was put back after an earlier rebuild
			continue
		}
		if actions = append(actions, newAliasAction("add", h.successor, alias.Str, options.Raw)); !h.isPlain() {
			actions = append(actions, newAliasAction("remove", h.serving, alias.Str, "{}"))
		}
	}
	switch {
	case h.isPlain():
		return append(actions, newAliasAction("remove_index", h.name, "", "{}"), newAliasAction("add", h.successor, h.name, "{}"))
	case h.serving == "":
		return append(actions, newAliasAction("add", h.successor, h.name, "{}"))
	}
	return append(actions, newAliasAction("add", h.serving, h.kept, `{"is_hidden":true}`))
}
