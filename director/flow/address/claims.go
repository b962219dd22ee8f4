package address

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"reflect"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/sorted"
	"github.com/datastream-director/datastream/director/state"
)

// Claims records which namespaces have come to each container. Lint cannot see two meet whose names differ only
// in what cleaning takes away, such as a.Users and a.users, or of which one is known only by a pattern.
type Claims struct {
	store state.Store
	log   *slog.Logger
	mu    sync.Mutex
}

// NewClaims returns the claims that are in a store.
func NewClaims(store state.Store, log *slog.Logger) *Claims { return &Claims{store: store, log: log} }

// Claim is that of one namespace on one container.
type Claim struct {
	Target    string   `json:"target"`
	Servers   []string `json:"servers,omitempty"`
	Namespace string   `json:"namespace"`
	// Spelling is a hash of the container's name before cleaning.
	Spelling uint64 `json:"spelling"`
	IDPrefix string `json:"id_prefix,omitempty"`
	// IDLeads are the starts that its ids have had there, under this config and earlier ones.
	IDLeads []string `json:"id_leads,omitempty"`
	// Shared says that a config has had others write there too. Their documents outlast that config.
	Shared bool `json:"shared,omitempty"`
}

// isNear reports whether a claim is on the target's own server. Only its name tells if the target names none.
func (c Claim) isNear(t *config.Target) bool {
	return config.SameDeployment(c.Servers, t.Traits.Servers) || c.Target == t.Name && len(t.Traits.Servers) == 0
}

// Claim notes that a namespace feeds a container, and returns what its default ids must start with. Active reports
// whether a target is in use.
func (c *Claims) Claim(ctx context.Context, l *config.Link, pattern, namespace, idLead string, active func(string) bool) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := state.Containers.Key(l.Target.Address.Clean(pattern))
	for { // another member of a cluster may claim the container meanwhile
		var all []Claim
		stored, err := state.GetValue(ctx, c.store, key)
		if stored != nil {
			err = cmp.Or(err, json.Unmarshal(stored, &all))
		}
		if err != nil {
			return "", err
		}
		prefix, changed := c.add(all, l, pattern, namespace, idLead, active)
		if changed == nil {
			return prefix, nil
		}
		if swapped, err := c.store.Swap(ctx, stored, state.JSON(key, changed)); swapped || err != nil {
			return prefix, err
		}
	}
}

// add returns the claims with the namespace's among them, or nil if it is there already.
func (c *Claims) add(all []Claim, l *config.Link, pattern, namespace, idLead string, active func(string) bool) (idPrefix string, changed []Claim) {
	t := l.Target
	ours := Claim{Target: t.Name, Servers: t.Traits.Servers, Namespace: namespace, Spelling: xxh3.HashString(pattern)}
	at := slices.IndexFunc(all, func(other Claim) bool { return other.isNear(t) && other.Namespace == namespace })
	if ours.Shared, ours.IDLeads = l.Shared(), []string{idLead}; at >= 0 {
		ours.Shared, ours.IDLeads = ours.Shared || all[at].Shared, sorted.Union(all[at].IDLeads, ours.IDLeads)
	}
	// One that differs only by an edit of the config, as when a collection is renamed, is no rival.
	rival := slices.IndexFunc(all, func(other Claim) bool {
		return other.isNear(t) && other.IDPrefix == "" && (other.Spelling != ours.Spelling || other.Target != t.Name && active(other.Target))
	})
	switch {
	case at < 0 && rival >= 0 && t.Traits.IdIsDefault:
		ours.IDPrefix = namespace + ":"
		c.log.Warn("two namespaces come to one name, so the ids of the second start with its namespace",
			"target", t.Name, "container", t.Address.Clean(pattern), "first", all[rival].Namespace, "second", namespace)
	case at >= 0 && t.Traits.IdIsDefault:
		ours.IDPrefix = all[at].IDPrefix
	}
	switch {
	case at < 0:
		all = append(all, ours)
	case reflect.DeepEqual(all[at], ours):
		return ours.IDPrefix, nil
	default:
		all[at] = ours
	}
	return ours.IDPrefix, all
}

// Near returns the claims on a container of the target's server, by whichever target.
func (c *Claims) Near(ctx context.Context, t *config.Target, container string) (all []Claim, err error) {
	_, err = state.GetJSON(ctx, c.store, state.Containers.Key(container), &all)
	return slices.DeleteFunc(all, func(other Claim) bool { return !other.isNear(t) }), err
}

// Ownership returns the test of whether an id in a container belongs to a namespace, or nil if ids cannot tell.
// One that starts as the target's template has never spelled it is another config's or another tool's.
func Ownership(all []Claim, t *config.Target, input, namespace string) func(id []byte) bool {
	owns := ownershipAmong(all, namespace)
	if owns == nil || t.Options.Exclusive {
		return owns
	}
	leads := []string{t.Address.IDLead(input, namespace)}
	for _, c := range all {
		if c.Namespace == namespace {
			leads = sorted.Union(leads, c.IDLeads)
		}
	}
	return func(id []byte) bool {
		return owns(id) && slices.ContainsFunc(leads, func(lead string) bool { return bytes.HasPrefix(id, []byte(lead)) })
	}
}

// ownershipAmong tells a namespace's ids from those of the others that have claimed the container.
func ownershipAmong(all []Claim, namespace string) func(id []byte) bool {
	ours := PrefixOf(all, namespace)
	var others [][]byte
	for _, c := range all {
		if c.Shared && c.Namespace == namespace {
			return nil
		}
		if c.Namespace != namespace {
			others = append(others, []byte(c.IDPrefix))
		}
	}
	if len(ours) > 0 {
		return func(id []byte) bool { return bytes.HasPrefix(id, ours) }
	}
	if slices.ContainsFunc(others, func(prefix []byte) bool { return len(prefix) == 0 }) {
		return nil
	}
	return func(id []byte) bool {
		return !slices.ContainsFunc(others, func(prefix []byte) bool { return bytes.HasPrefix(id, prefix) })
	}
}

// PrefixOf returns what a namespace's ids start with in a container, to keep them apart from another's.
func PrefixOf(all []Claim, namespace string) (prefix []byte) {
	for _, c := range all {
		if c.Namespace == namespace {
			prefix = []byte(c.IDPrefix)
		}
	}
	return prefix
}
