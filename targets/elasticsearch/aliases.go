package elasticsearch

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/tidwall/gjson"
)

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

// updateAliases carries out all the actions in one step.
func (t *target) updateAliases(ctx context.Context, actions []aliasAction) error {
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

func (h *handover) moveAliases(to string) (actions []aliasAction) {
	for alias, options := range h.aliases.ForEach {
		if !strings.HasPrefix(alias.Str, h.name+keptMark) { // which an index has if it was put back after an earlier rebuild
			actions = append(actions, newAliasAction("add", to, alias.Str, options.Raw), newAliasAction("remove", h.serving, alias.Str, "{}"))
		}
	}
	return actions
}

// actions pass the name on. A plain index must have lost its aliases by then.
func (h *handover) actions() []aliasAction {
	switch taking := newAliasAction("add", h.successor, h.name, "{}"); {
	case h.isPlain():
		return []aliasAction{newAliasAction("remove_index", h.name, "", "{}"), taking}
	case h.serving == "":
		return []aliasAction{taking}
	}
	return append(h.moveAliases(h.successor), newAliasAction("add", h.serving, h.kept, `{"is_hidden":true}`))
}

// returnAliases gives a plain index those that have left it early.
func (t *target) returnAliases(ctx context.Context, h *handover) error {
	if !h.isPlain() {
		return nil
	}
	successor, err := t.handoverOf(ctx, h.successor, "")
	if err != nil {
		return err
	}
	return t.updateAliases(ctx, successor.moveAliases(h.name))
}
