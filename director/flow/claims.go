package flow

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"reflect"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/state"
)

// claims records which namespaces have come to each container. Lint cannot see two meet whose names differ only
// in what cleaning takes away, such as a.Users and a.users, or of which one is known only by a pattern.
type claims struct {
	store state.Store
	log   *slog.Logger
	mu    sync.Mutex
}

// newClaims returns the claims that are in a store.
func newClaims(store state.Store, log *slog.Logger) *claims { return &claims{store: store, log: log} }

// claim is that of one namespace on one container.
type claim struct {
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
func (c claim) isNear(t *config.Target) bool {
	return config.SameDeployment(c.Servers, t.Traits.Servers) || c.Target == t.Name && len(t.Traits.Servers) == 0
}

// claim notes that a namespace feeds a container, and returns what its default ids must start with. Active reports
// whether a target is in use.
func (c *claims) claim(ctx context.Context, l *config.Link, pattern, namespace, idLead string, active func(string) bool) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := state.Containers.Key(l.Target.Address.Clean(pattern))
	for { // another member of a cluster may claim the container meanwhile
		var all []claim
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
func (c *claims) add(all []claim, l *config.Link, pattern, namespace, idLead string, active func(string) bool) (idPrefix string, changed []claim) {
	t := l.Target
	ours := claim{Target: t.Name, Servers: t.Traits.Servers, Namespace: namespace, Spelling: xxh3.HashString(pattern)}
	at := slices.IndexFunc(all, func(other claim) bool { return other.isNear(t) && other.Namespace == namespace })
	if ours.Shared, ours.IDLeads = l.Shared(), []string{idLead}; at >= 0 {
		ours.Shared, ours.IDLeads = ours.Shared || all[at].Shared, union(all[at].IDLeads, ours.IDLeads)
	}
	// One that differs only by an edit of the config, as when a collection is renamed, is no rival.
	rival := slices.IndexFunc(all, func(other claim) bool {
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

// near returns the claims on a container of the target's server, by whichever target.
func (c *claims) near(ctx context.Context, t *config.Target, container string) (all []claim, err error) {
	_, err = state.GetJSON(ctx, c.store, state.Containers.Key(container), &all)
	return slices.DeleteFunc(all, func(other claim) bool { return !other.isNear(t) }), err
}
