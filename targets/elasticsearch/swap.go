package elasticsearch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/wait"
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
		if refused, ok := errors.AsType[*refusal](err); ok && slices.Contains([]int{http.StatusBadRequest, http.StatusForbidden, http.StatusGone}, refused.status) {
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
	var early, actions []aliasAction
	for _, h := range due {
		var err error
		if h.isPlain() {
			err, early = t.clone(ctx, h), append(early, h.moveAliases(h.successor)...)
		} else if h.serving != "" {
			err = t.putSetting(ctx, h.serving, "index.hidden", "true") // its alias still shows it
		}
		if err != nil {
			return err
		}
		actions = append(actions, h.actions()...)
	}
	// A node closes a removed index's shards before its searches see the new cluster state, and they fail meanwhile.
	// So its aliases leave first, and their searches get to end. Its own name cannot, since no alias may share that.
	if early != nil {
		if err := cmp.Or(t.updateAliases(ctx, early), wait.For(ctx, time.Second)); err != nil {
			return err
		}
	}
	return t.updateAliases(ctx, actions)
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
		if err := wait.For(ctx, 200*time.Millisecond); err != nil {
			return err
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
			err = errors.Join(t.returnAliases(ctx, now), t.putSetting(ctx, now.serving, "index.blocks.write", "null"))
		default:
			err = t.putSetting(ctx, now.serving, "index.hidden", "null")
		}
		if err != nil {
			t.env.Log.Warn("after a failed swap, an index may still be hidden or refuse writes", "index", h.name, "error", err)
		}
	}
}
