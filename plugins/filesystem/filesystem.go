// Package filesystem does the few things with files in which Windows differs from the other systems.
package filesystem

import "fmt"

// ID stays with a file when it is renamed. It is zero if it cannot be learned.
type ID struct{ Device, Number uint64 }

func (id ID) String() string { return fmt.Sprintf("%d:%d", id.Device, id.Number) }
