// Package config reads director's YAML, and finds every problem in it without using the network.
package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/director/schedule"
	"github.com/datastream-director/datastream/pipelines"
	pb "github.com/datastream-director/datastream/plugins/proto"
)

// Config is a config with its references resolved and its expressions compiled. It never changes once loaded.
type Config struct {
	Settings
	// Inputs and Targets hold those that are switched on and joined by a route.
	Inputs  []*Input
	Targets []*Target
	Tests   []Test
	// Pipelines names them all, used or not.
	Pipelines []string

	// Secrets is the text that must appear in no output.
	Secrets []string
	// Watched names the files, beside the YAML itself, whose change changes the config.
	Watched []string

	// merged is each section's entries as they were understood, with secrets in the clear.
	merged map[string][]json.RawMessage
	lone   map[string]lonePipeline
}

// Processors returns the plugins among the steps that records can meet.
func (c *Config) Processors() (all []*Component) {
	for _, in := range c.Inputs {
		all = distinct(all, in.Processors)
	}
	return all
}

// Component is a configured plugin.
type Component struct {
	host.Spec
	Kind, Type string
	// Fingerprint differs whenever the plugin's process must be replaced.
	Fingerprint string
	Chain       *pipelines.Chain
	// Schedule is nil if there is none.
	Schedule schedule.Schedule

	entry *entry
	on    bool
	// unstartable says that its plugin cannot be started, so nothing is known of it.
	unstartable bool
	logic       string
}

// Input is a configured input, with the ways that its records take.
type Input struct {
	Component
	Options InputOptions
	Traits  *pb.InputTraits
	Routes  []*Route
	// Links has one entry for each target that the routes reach.
	Links []*Link
	// Processors are the plugins among the steps on the way.
	Processors []*Component

	// candidates lists routes, by their index, under each namespace or collection that their conditions spell out.
	// The rest are under "".
	candidates        map[string][]int
	watches, excludes func() *regexp.Regexp
	// allTargets are those of the whole config.
	allTargets []*Target
}

// Target is a configured target. Its options have their defaults filled in.
type Target struct {
	Component
	Options TargetOptions
	Traits  *pb.TargetTraits
	Address Address
	// VerifySchedule is nil if there is none.
	VerifySchedule schedule.Schedule

	// neighbours are the inputs that feed it and read from its server.
	neighbours []*Input
}

// CheckContainers refuses records that were addressed under an earlier config, if they would now change a source.
func (t *Target) CheckContainers(containers []string) error {
	for _, in := range t.neighbours {
		if slices.ContainsFunc(slices.Compact(slices.Sorted(slices.Values(containers))), in.Watches) {
			return fmt.Errorf("records were queued for another server, and here they would overwrite what input %s reads; "+
				"point the target back until its queue is empty, or give it a new name", in.Name)
		}
	}
	return nil
}

// Mirrors reports whether the target keeps the latest state of each document, rather than a log.
func (t *Target) Mirrors() bool { return t.Traits.GetKeeps() != pb.TargetTraits_KEEPS_LOG }

// Queued reports whether records wait in the store on their way to the target.
func (t *Target) Queued() bool { return t.Schedule != nil || t.Options.Buffer == "disk" }

// Route is a route that is switched on.
type Route struct {
	Name string
	// If is nil for a route that takes every record.
	If      *pipelines.Condition
	Chain   *pipelines.Chain
	Final   bool
	Targets []*Target

	entry *entry
	logic string
}

// Link is all the routes from one input to one target, and what it takes to keep that target exact.
type Link struct {
	Target *Target
	Routes []*Route
	// Presumes says that key and namespace alone tell what may have been written for a document.
	Presumes bool
	// Remembers says that the addresses written for each document are kept in the store.
	Remembers bool
	// Contested says that two documents may come to one address, so that a removal must ask who wrote it last.
	Contested bool
	// Logic differs whenever a condition or a pipeline on the way does.
	Logic string

	splits, excludes bool // as for a chain
	shared           bool // several namespaces may meet in one container
}

// Shared reports whether several namespaces may meet in one container.
func (link *Link) Shared() bool { return link.shared }

// Splits reports whether a step on the way may make several records of one.
func (link *Link) Splits() bool { return link.splits }

// DryRun reports whether the input must store no position.
func (in *Input) DryRun() bool {
	for _, link := range in.Links {
		if link.Target.Options.Debug.DontSendLogs {
			return true
		}
	}
	return false
}

// Watches reports whether the input reads a namespace. One that does not say is taken to read all.
func (in *Input) Watches(namespace string) bool {
	return in.watches().MatchString(namespace) && (in.Traits.Excludes == "" || !in.excludes().MatchString(namespace))
}

// compileLazily takes a plugin's faulty expression for one that matches all.
func compileLazily(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp {
		compiled, _ := regexp.Compile(expression)
		return cmp.Or(compiled, regexp.MustCompile(""))
	})
}

// Reads returns the parts of a record that anything on its way reads.
func (in *Input) Reads() pipelines.Reads {
	reads := in.Chain.Reads()
	for _, r := range in.Routes {
		reads |= r.Chain.Reads() | r.conditionReads()
	}
	for _, link := range in.Links {
		reads |= link.Target.Chain.Reads() | link.Target.Address.Reads()
	}
	return reads
}

// RoutesOf returns the routes that can take a record of the namespace, each with just the targets that it can reach.
func (in *Input) RoutesOf(namespace string) []Route {
	if !in.Chain.Admits(in.Name, namespace) {
		return nil
	}
	var routes []Route
	_, collection, _ := strings.Cut(namespace, ".")
	for _, i := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(in.candidates[""], in.candidates[namespace], in.candidates[collection])))) {
		r := in.Routes[i]
		if r.If != nil && !r.If.Admits(in.Name, namespace) {
			continue
		}
		narrowed := *r
		narrowed.Targets = nil
		for _, t := range r.Targets {
			if r.Chain.Admits(in.Name, namespace) && t.Chain.Admits(in.Name, namespace) {
				narrowed.Targets = append(narrowed.Targets, t)
			}
		}
		if routes = append(routes, narrowed); r.Final && r.conditionReads()&^readsOrigin == 0 {
			break
		}
	}
	return routes
}

func (in *Input) addRoute(r *Route) {
	names := []string{""}
	if r.If != nil {
		if namespaces, collections, pinned := r.If.Pins(); pinned {
			names = slices.Concat(namespaces, collections)
		}
	}
	for _, name := range names {
		in.candidates[name] = append(in.candidates[name], len(in.Routes))
	}
	in.Routes = append(in.Routes, r)
}

func (r *Route) conditionReads() pipelines.Reads {
	if r.If == nil {
		return 0
	}
	return r.If.Reads()
}

const (
	// readsOrigin are the parts that all records of a namespace share.
	readsOrigin = pipelines.ReadsInput | pipelines.ReadsNamespace | pipelines.ReadsDatabase | pipelines.ReadsCollection
	readsKey    = pipelines.ReadsKey | pipelines.ReadsTypedKey
)
