package flow

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/state"
)

// claims records which namespaces have come to each container. Lint cannot see two meet whose names differ only
// in what cleaning takes away, such as a.Users and a.users.
type claims struct {
	store state.Store
	log   *slog.Logger
	mu    sync.Mutex
}

type claim struct {
	Namespace string `json:"namespace"`
	// Spelling is a hash of the container's name before cleaning.
	Spelling uint64 `json:"spelling"`
	IDPrefix string `json:"id_prefix,omitempty"`
}

// claim notes that a namespace feeds a container, and returns what its default ids must start with.
func (c *claims) claim(ctx context.Context, t *config.Target, pattern, namespace string) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	container := t.Address.Clean(pattern)
	all, err := c.of(ctx, t.Name, container)
	if err != nil {
		return "", err
	}
	at := slices.IndexFunc(all, func(other claim) bool { return other.Namespace == namespace })
	if at < 0 {
		ours := claim{Namespace: namespace, Spelling: xxh3.HashString(pattern)}
		if len(all) > 0 && all[0].Spelling != ours.Spelling && t.Traits.IdIsDefault {
			ours.IDPrefix = namespace + ":"
			c.log.Warn("two namespaces come to one name, so the ids of the second start with its namespace",
				"target", t.Name, "container", container, "first", all[0].Namespace, "second", namespace)
		}
		at, all = len(all), append(all, ours)
		err = c.store.Apply(ctx, state.Changes{state.JSON(state.Containers.Key(t.Name, container), all)})
	}
	if !t.Traits.IdIsDefault {
		return "", err
	}
	return all[at].IDPrefix, err
}

func (c *claims) of(ctx context.Context, target, container string) (all []claim, err error) {
	_, err = state.GetJSON(ctx, c.store, state.Containers.Key(target, container), &all)
	return all, err
}
