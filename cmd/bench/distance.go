package main

import (
	"bytes"
	"net"
	"net/url"
	"time"
)

// distant returns a URL that reaches the same server through a proxy, which adds a round trip's delay and no limit of rate.
func distant(l *lab, server string, roundTrip time.Duration) (string, error) {
	u, err := url.Parse(server)
	if err != nil || roundTrip == 0 {
		return server, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	l.onClose(func() { listener.Close() })
	go func(address string) {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			upstream, err := net.Dial("tcp", address)
			if err != nil {
				client.Close()
				continue
			}
			go delay(upstream, client, roundTrip/2)
			go delay(client, upstream, roundTrip/2)
		}
	}(u.Host)
	u.Host = listener.Addr().String()
	return u.String(), nil
}

// distantMongo keeps the driver from finding the member's own address.
func distantMongo(l *lab, uri string, roundTrip time.Duration) (string, error) {
	if roundTrip > 0 {
		uri += "&directConnection=true"
	}
	return distant(l, uri, roundTrip)
}

// delay passes bytes on late, until either side ends.
func delay(to, from net.Conn, by time.Duration) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan chunk, 1024)
	go func() {
		defer close(inFlight)
		for buffer := make([]byte, 256<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			inFlight <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(by)}
		}
	}()
	for c := range inFlight {
		time.Sleep(time.Until(c.due))
		_, _ = to.Write(c.data) // the other direction meets the failure too, and closes from
	}
	to.Close()
}
