// Package couchbase is the input that follows a Couchbase bucket over DCP.
package couchbase

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/couchbase/gocbcore/v10"

	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
	"github.com/datastream-director/datastream/plugins/tlsconfig"
)

// Settings are the properties of the input.
type Settings struct {
	Hosts          []string           `json:"hosts" required:"true" min:"1" doc:"Some nodes of the cluster, as host or host:port. The port is that of the data service: unset, 11210, or 11207 with TLS."`
	ManagementPort int                `json:"management_port" min:"0" max:"65535" doc:"The port of the management service on those hosts. Unset, it is 8091, or 18091 with TLS."`
	Bucket         string             `json:"bucket" required:"true" doc:"The bucket to read."`
	Username       string             `json:"username" doc:"A user with the roles Data DCP Reader and Data Reader on the bucket. A client certificate can take its place."`
	Password       settings.Secret    `json:"password" doc:"The user's password."`
	TLS            tlsconfig.Settings `json:"tls" doc:"How the servers are trusted, and the client's certificate."`

	Collections      []string      `json:"collections" doc:"What to read, as scope.collection, in which * and ? are wildcards. Unset, it is everything outside the scope _system."`
	StartAt          string        `json:"start_at" default:"earliest" enum:"earliest,now" doc:"Where to start when no position is stored. earliest copies the documents that are there already."`
	CheckpointBackup settings.Path `json:"checkpoint_backup" doc:"A file from the Elasticsearch connector's cbes-checkpoint-backup. While no position is stored, reading starts where the connector had come, in place of start_at."`
	WrapCounters     bool          `json:"wrap_counters" doc:"Sends a counter as a document with the one field value. Otherwise counters are left out."`
	InternalKeys     bool          `json:"internal_keys" doc:"Also sends the documents whose keys start with _sync:, _txn: or _connector:."`
	Group            Group         `json:"group" doc:"Shares the bucket among several directors, each with a state of its own."`

	Compression                bool              `json:"compression" default:"true" doc:"Takes documents compressed where the server holds them so, which spends CPU to save bandwidth."`
	FlowControlBuffer          settings.Size     `json:"flow_control_buffer" default:"1MiB" doc:"How much each node may send ahead of what has been taken in. A node sends at most this much in a round trip, so raise it for a distant cluster."`
	PersistencePollingInterval settings.Duration `json:"persistence_polling_interval" default:"100ms" doc:"How often to ask whether a change is on disk in every replica, until which it is held back. 0 sends changes at once, as is always done for an ephemeral bucket."`
}

// Group is the group block.
type Group struct {
	MemberNumber int `json:"member_number" default:"1" min:"1" max:"1024" doc:"Which member this is, counting from 1."`
	TotalMembers int `json:"total_members" default:"1" min:"1" max:"1024" doc:"How many members share the bucket."`
}

// share returns the member's vbuckets, from first up to but not including end. The first members take the remainder.
func (g Group) share(vbuckets int) (first, end int) {
	boundary := func(members int) int {
		return members*(vbuckets/g.TotalMembers) + min(members, vbuckets%g.TotalMembers)
	}
	return boundary(g.MemberNumber - 1), boundary(g.MemberNumber)
}

// Plugin returns the input's declaration.
func Plugin() sdk.Plugin {
	return sdk.NewInput("couchbase", "Copies a Couchbase bucket and follows its changes.", configure)
}

type input struct {
	Settings
	log       *slog.Logger
	seeds     gocbcore.SeedConfig
	security  gocbcore.SecurityConfig
	selection selection
	backup    *backup

	// bases has each vbucket's latest checkpoint.Base, which may not be stored yet.
	bases sync.Map
	// vbuckets is how many the bucket has, once it has been reached.
	vbuckets atomic.Int32
	// health is set while a read is under way, to what hinders it or to nil.
	health atomic.Pointer[error]
}

func configure(s Settings, env *sdk.Env) (sdk.Input, settings.Problems) {
	const leastBuffer, mostBuffer = 64 << 10, 1 << 30
	var problems settings.Problems
	in := &input{Settings: s, log: env.Log, seeds: s.seedConfig(&problems), security: s.securityConfig(&problems), selection: s.Collections}
	in.selection.check(&problems)
	if s.Bucket == "" {
		problems.Add("bucket", "bucket is empty; name one")
	}
	if s.Group.MemberNumber > s.Group.TotalMembers {
		problems.Add("group.member_number", "there is no member %d in a group of %d; count from 1 to total_members", s.Group.MemberNumber, s.Group.TotalMembers)
	}
	if s.FlowControlBuffer < leastBuffer || s.FlowControlBuffer > mostBuffer {
		problems.Add("flow_control_buffer", "flow_control_buffer is %s; choose from 64KiB to 1GiB", s.FlowControlBuffer)
	}
	if s.CheckpointBackup != "" {
		var err error
		if in.backup, err = readBackup(string(s.CheckpointBackup)); err != nil {
			problems.Add("checkpoint_backup", "%v; name the file that cbes-checkpoint-backup wrote, or remove the setting once director has taken over", err)
		}
	}
	return in, problems
}

func (in *input) Traits() *sdk.InputTraits {
	return &sdk.InputTraits{Changes: true, Follows: true, Namespaces: in.selection.namespaces(in.Bucket), Databases: []string{in.Bucket}}
}

func (in *input) Read(ctx context.Context, start *sdk.Start, emit sdk.Emit) error {
	b, err := in.connect(ctx)
	if err != nil {
		return err
	}
	defer b.close()
	in.health.Store(new(error))
	defer in.health.Store(nil)
	return newReader(in, b, start, emit).run(ctx)
}

// Check connects, unless a read is under way and can tell.
func (in *input) Check(ctx context.Context) error {
	if health := in.health.Load(); health != nil {
		return *health
	}
	b, err := in.connect(ctx)
	if err != nil {
		return err
	}
	defer b.close()
	_, err = b.survey(ctx, 0)
	return err
}
