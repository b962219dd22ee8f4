package elasticsearch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/plugins/sdk"
)

// A rebuild gives the index orders a successor, orders-rebuilt-STAMP, and keeps its documents as orders-until-STAMP.
// Whichever does not serve is hidden, so that a search of orders* finds each document once.
const (
	successorMark = "-rebuilt-"
	keptMark      = "-until-"
)

var successorSuffix = regexp.MustCompile(successorMark + `\d{14}-[0-9a-f]{4}$`)

func keptName(name, suffix string) string {
	return name + strings.Replace(suffix, successorMark, keptMark, 1)
}

func (t *target) BeginRebuild(ctx context.Context, containers []string) (suffix, warning string, err error) {
	if t.Mode == modeMerge || t.Patches {
		return "", "", sdk.Fatalf("with merge mode or patches an index holds more than its source can give again; reindex it on the server instead")
	}
	suffix = fmt.Sprintf("%s%s-%04x", successorMark, time.Now().UTC().Format("20060102150405"), rand.N(1<<16))
	for _, name := range containers {
		if len(name+suffix) > maxIndexBytes {
			return "", "", sdk.Fatalf("the name %s leaves no room for the %d bytes that its successor's adds; shorten index", name, len(suffix))
		}
		if h, err := t.handoverOf(ctx, name, suffix); err != nil {
			return "", "", err
		} else if h.isPlain() && warning == "" {
			warning = name + " is a plain index, which must make way for an alias. While the server removes such an index, searches of " +
				"its own name get a 503 for a moment; have them retry, or search through another alias, which meets no error"
		}
	}
	for _, name := range containers {
		if err := t.catalog.create(ctx, name+suffix); err != nil {
			return "", "", errors.Join(err, t.CancelRebuild(context.WithoutCancel(ctx), suffix))
		}
	}
	return suffix, warning, nil
}

func (t *target) CancelRebuild(ctx context.Context, suffix string) error {
	t.catalog.awaitCreations(ctx)
	names, err := t.succeeded(ctx, suffix)
	for i := 0; i < len(names) && err == nil; i++ {
		var h *handover
		if h, err = t.handoverOf(ctx, names[i], suffix); sdk.IsFatal(err) {
			err = t.removeIndex(ctx, names[i]+suffix)
		} else if err == nil && !h.isDone() {
			if err = t.returnAliases(ctx, h); err == nil {
				err = errors.Join(t.removeClone(ctx, h), t.removeIndex(ctx, h.successor))
			}
		}
	}
	return err
}

// succeeded returns the names that have a successor.
func (t *target) succeeded(ctx context.Context, suffix string) (names []string, err error) {
	if !successorSuffix.MatchString(suffix) {
		return nil, sdk.Fatalf("%q is not the suffix of a rebuild", suffix)
	}
	reply, err := t.client.ask(ctx, esapi.IndicesGetAliasRequest{Index: []string{"*" + suffix}, ExpandWildcards: "all"})
	for index := range reply.ForEach {
		names = append(names, strings.TrimSuffix(index.Str, suffix))
	}
	return names, err
}

func (t *target) removeIndex(ctx context.Context, index string) error {
	if _, err := t.client.ask(ctx, esapi.IndicesDeleteRequest{Index: []string{inPath(index)}}); err != nil && !isRefusal(err, indexNotFound) {
		return fmt.Errorf("remove %s: %w", index, err)
	}
	return nil
}

// notInherited matches the settings that the server gives an index, or that are of its own life and not of its shape.
var notInherited = regexp.MustCompile(`^index\.(uuid|creation_date|provided_name|version\.|history\.|resize\.|blocks\.|hidden|` +
	`verified_|routing\.allocation\.initial_recovery\.|remote_store\.|shrink\.source\.|lifecycle\.indexing_complete|` +
	`logsdb\.(sort_on_host_name|add_host_name_field))`)

// successorShape returns what a successor is created with: the template, or else the shape of the index that serves.
func (c *catalog) successorShape(ctx context.Context, successor string) (*IndexTemplate, error) {
	shape, settings := new(IndexTemplate), map[string]json.RawMessage{}
	if c.template != nil {
		for name, value := range gjson.ParseBytes(c.template.Settings).ForEach {
			settings[name.Str] = json.RawMessage(value.Raw)
		}
		shape.Mappings = c.template.Mappings
	} else {
		name := successorSuffix.ReplaceAllString(successor, "")
		reply, err := c.client.ask(ctx, esapi.IndicesGetRequest{Index: []string{inPath(name)}, FlatSettings: new(true)})
		if err != nil && !isRefusal(err, indexNotFound) {
			return nil, fmt.Errorf("read the shape of %s: %w", name, err)
		}
		for _, index := range reply.ForEach {
			for name, value := range index.Get("settings").ForEach {
				if !notInherited.MatchString(name.Str) {
					settings[name.Str] = json.RawMessage(value.Raw)
				}
			}
			shape.Mappings = json.RawMessage(index.Get("mappings").Raw)
		}
	}
	settings["index.hidden"] = json.RawMessage("true")
	var err error
	shape.Settings, err = json.Marshal(settings)
	return shape, err
}

func (t *target) putSetting(ctx context.Context, index, name, value string) error {
	body := bytes.NewReader(fmt.Appendf(nil, `{%q:%s}`, name, value))
	if _, err := t.client.ask(ctx, esapi.IndicesPutSettingsRequest{Index: []string{inPath(index)}, Body: body}); err != nil {
		return fmt.Errorf("set %s of %s: %w", name, index, err)
	}
	return nil
}
