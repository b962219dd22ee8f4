package plugintest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"gopkg.in/yaml.v3"

	"github.com/datastream-director/datastream/plugins/process"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/settings"
)

// readinessChecks each need the one before.
func readinessChecks() []check {
	return []check{
		{"starts", func(*trial, context.Context) error { return nil }}, // as every check begins by doing
		{"describes itself", (*trial).describesItself},
		{"takes its properties", (*trial).takesProperties},
		{"is ready", (*trial).isReady},
	}
}

func lifeChecks() []check {
	return []check{
		{"keeps its traits", (*trial).keepsTraits},
		{"refuses malformed settings", (*trial).refusesMalformedSettings},
		{"exits with director", (*trial).exitsWithDirector},
	}
}

func (t *trial) describesItself(ctx context.Context) (err error) {
	if t.description, err = t.plugin.Description(ctx); err != nil {
		return err
	}
	switch d := t.description; {
	case !slices.Contains(pb.Kinds(), d.Kind):
		return fmt.Errorf("its kind is %q; use one of %s", d.Kind, strings.Join(pb.Kinds(), ", "))
	case d.Type == "":
		return errors.New("it names no type; give the name that users write in YAML")
	}
	_, err = process.SchemaOf(t.description)
	return err
}

func (t *trial) takesProperties(ctx context.Context) error {
	schema, err := process.SchemaOf(t.description)
	if err != nil {
		return err
	}
	if t.settings, err = conform(t.Properties, t.Dir, schema); err != nil {
		return err
	}
	if t.traits, err = t.configure(ctx); err != nil {
		return err
	}
	if target := t.traits.Target; target.GetKeeps() != pb.TargetTraits_KEEPS_LOG && target.GetId().GetText() == "" {
		return errors.New("it keeps the latest records but declares no id template; add one to its traits, such as {$key}")
	}
	return nil
}

func conform(properties, dir string, schema *settings.Schema) ([]byte, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(properties), &document); err != nil {
		return nil, fmt.Errorf("the properties are not YAML (%w); write them like {path: out.jsonl}", err)
	}
	var root *yaml.Node
	if len(document.Content) > 0 {
		root = document.Content[0]
	}
	data, problems := (&settings.Conformer{Dir: dir}).Conform(root, schema)
	if err := problems.Err(); err != nil {
		return nil, fmt.Errorf("the properties do not fit its schema: %w", err)
	}
	return data, nil
}

func (t *trial) configure(ctx context.Context) (*pb.ConfigureResponse, error) {
	response, problems, err := t.plugin.Set(ctx, "plugintest", t.settings)
	if err == nil && problems.Err() != nil {
		err = fmt.Errorf("it refuses the properties: %w", problems.Err())
	}
	return response, err
}

func (t *trial) isReady(ctx context.Context) error {
	if _, err := t.plugin.Check(ctx, new(pb.CheckRequest)); err != nil {
		return fmt.Errorf("its Check fails: %w", t.plugin.Explain(err))
	}
	return nil
}

// keepsTraits matters because director asks one process for the traits, and has another do the work.
func (t *trial) keepsTraits(ctx context.Context) error {
	again, err := t.configure(ctx)
	if err == nil && (!proto.Equal(again.Input, t.traits.Input) || !proto.Equal(again.Target, t.traits.Target)) {
		return errors.New("the same settings gave other traits in another process; derive them from the settings alone")
	}
	return err
}

func (t *trial) refusesMalformedSettings(ctx context.Context) error {
	_, problems, err := t.plugin.Set(ctx, "plugintest", []byte(`{"cut short`))
	switch {
	case t.plugin.Ended():
		return fmt.Errorf("settings that are not JSON ended it (%w); answer with a problem", err)
	case err == nil && problems.Err() == nil:
		return errors.New("it accepted settings that are not JSON; answer with a problem")
	}
	return nil
}

func (t *trial) exitsWithDirector(ctx context.Context) error {
	for t.plugin.CutLifeline(); pause(ctx); {
		if _, err := t.plugin.Describe(ctx, new(pb.DescribeRequest)); status.Code(err) == codes.Unavailable {
			return nil
		}
	}
	return fmt.Errorf("it would outlive director; exit when descriptor %d reaches its end", pb.LifelineFD)
}
