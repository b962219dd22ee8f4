package testbed

import (
	"fmt"
	"math/rand/v2"
	"net"
)

// The range lies below the kernel's ephemeral ports, so that no outgoing
// connection takes a server's port while the server is down.
const firstPort, lastPort = 12000, 32000

// FreeAddr returns a loopback host:port on which nothing listens.
func FreeAddr() (string, error) {
	var err error
	for range 100 {
		addr := fmt.Sprintf("127.0.0.1:%d", firstPort+rand.IntN(lastPort-firstPort))
		var listener net.Listener
		if listener, err = net.Listen("tcp", addr); err == nil {
			return addr, listener.Close()
		}
	}
	return "", fmt.Errorf("find a free port: %w", err)
}
