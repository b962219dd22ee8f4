package testbed

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// The range lies below the kernel's ephemeral ports, so that no outgoing
// connection takes a server's port while the server is down.
const firstPort, lastPort = 12000, 32000

// claims holds, until this process ends, a UDP socket for each port that it has handed out. That keeps other
// test processes from choosing the port while its server is starting or down.
var claims sync.Map

// FreeAddr returns a loopback host:port on which nothing listens.
func FreeAddr() (string, error) {
	var err error
	for range 100 {
		addr := fmt.Sprintf("127.0.0.1:%d", firstPort+rand.IntN(lastPort-firstPort))
		if err = claim(addr); err == nil {
			return addr, nil
		}
	}
	return "", fmt.Errorf("find a free port: %w", err)
}

func claim(addr string) error {
	socket, err := net.ListenPacket("udp", addr)
	if err != nil {
		return err
	}
	claims.Store(addr, socket)
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	return listener.Close()
}
