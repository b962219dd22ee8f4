package scope

import (
	"crypto/rand"
	"sync"
	"time"

	"github.com/datastream-director/datastream/director/state"
)

// LateWrite is a write that was under way when its engine lost the lease, so that it may have arrived after later ones.
// The member that made it leaves it in the store, and the one that has the work now sends its document again.
type LateWrite struct {
	Origin
	Target string
	// Place is where it has put a document, and is empty for a delete.
	Place []byte
	// Processed says that the key is that of a pipeline's result.
	Processed bool
	// Due is set once the document has been sent, and is when to send it for the second time.
	Due time.Time `json:",omitzero"`
	// Entry is its own key in the store.
	Entry []byte `json:"-"`
}

type lateWrites struct {
	mu      sync.Mutex
	changes state.Changes
}

// NoteLateWrite keeps one until the scope is closed.
func (s *Scope) NoteLateWrite(d LateWrite) {
	s.late.mu.Lock()
	defer s.late.mu.Unlock()
	s.late.changes = append(s.late.changes, state.JSON(state.Doubts.Key(d.Input, rand.Text()), d))
}
