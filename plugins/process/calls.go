package process

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Description asks the plugin what it is.
func (p *Process) Description(ctx context.Context) (*pb.Description, error) {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	description, err := p.Describe(ctx, new(pb.DescribeRequest))
	return description, p.Explain(err)
}

// Set gives the plugin its settings, and returns its traits and what it has against them.
func (p *Process) Set(ctx context.Context, name string, data []byte) (*pb.ConfigureResponse, settings.Problems, error) {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	response, err := p.Configure(ctx, &pb.ConfigureRequest{Name: name, Settings: data})
	var problems settings.Problems
	for _, problem := range response.GetProblems() {
		problems = append(problems, settings.Problem{Field: problem.Field, Message: problem.Message, Warning: problem.Warning})
	}
	return response, problems, p.Explain(err)
}

// WriteEnvelope is Write with one copy of the bodies less.
func (p *Process) WriteEnvelope(ctx context.Context, e *pb.Envelope) (*pb.WriteResponse, error) {
	response := new(pb.WriteResponse)
	return response, p.conn.Invoke(ctx, pb.Target_Write_FullMethodName, e, response)
}

// SchemaOf returns the schema in a plugin's description. A plugin that gives none has no settings.
func SchemaOf(d *pb.Description) (*settings.Schema, error) {
	if len(d.Schema) == 0 {
		return settings.Object(), nil
	}
	schema := new(settings.Schema)
	if err := json.Unmarshal(d.Schema, schema); err != nil {
		return nil, fmt.Errorf("the plugin's schema is not JSON Schema (%w); ask its author", err)
	}
	schema.AdditionalProperties = cmp.Or(schema.AdditionalProperties, settings.Object().AdditionalProperties) // unknown keys are errors
	return schema, nil
}
