package couchtest

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"slices"
	"strings"
)

// config returns the cluster map, which leaves failed nodes out.
func (c *Cluster) config() []byte {
	members := slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return n.failed })
	suffix := ""
	if c.options.TLS != nil {
		suffix = "SSL"
	}
	var nodes, services, rows []string
	for _, n := range members {
		nodes = append(nodes, fmt.Sprintf(`{"hostname":%q}`, n.management.Addr()))
		services = append(services, fmt.Sprintf(`{"hostname":"127.0.0.1","services":{"kv%s":%d,"mgmt%[1]s":%[3]d}}`, suffix, portOf(n.data), portOf(n.management)))
	}
	for _, vb := range c.vbuckets {
		rows = append(rows, fmt.Sprintf("[%d,%d]", slices.Index(members, vb.active), slices.Index(members, vb.replica)))
	}
	return fmt.Appendf(nil, `{"rev":%d,"name":%q,"uuid":%q,"nodeLocator":"vbucket","bucketCapabilities":["collections","dcp","cccp"],`+
		`"nodes":[%s],"nodesExt":[%s],"vBucketServerMap":{"hashAlgorithm":"CRC","numReplicas":1,"vBucketMap":[%s]}}`,
		c.revision, Bucket, c.uuid, strings.Join(nodes, ","), strings.Join(services, ","), strings.Join(rows, ","))
}

func (c *Cluster) newWebServer() *http.Server {
	const bucket = "/pools/default/buckets/" + Bucket
	mux := http.NewServeMux()
	mux.HandleFunc("GET /pools/default/bs/"+Bucket, c.streamConfigs)
	mux.HandleFunc("GET /whoami", func(http.ResponseWriter, *http.Request) {}) // a client's ping
	mux.HandleFunc("GET /pools", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"implementationVersion":"7.1.0-0000-community"}`)
	})
	mux.HandleFunc("GET "+bucket, func(w http.ResponseWriter, _ *http.Request) {
		kind := "membase"
		if c.options.Ephemeral {
			kind = "ephemeral"
		}
		fmt.Fprintf(w, `{"name":%q,"bucketType":%q}`, Bucket, kind)
	})
	for pattern, change := range map[string]func(*http.Request){
		"POST " + bucket + "/scopes":           func(r *http.Request) { c.createScope(r.FormValue("name")) },
		"DELETE " + bucket + "/scopes/{scope}": func(r *http.Request) { c.dropScope(r.PathValue("scope")) },
		"POST " + bucket + "/scopes/{scope}/collections": func(r *http.Request) {
			c.createCollection(collection{r.PathValue("scope"), r.FormValue("name")})
		},
		"DELETE " + bucket + "/scopes/{scope}/collections/{name}": func(r *http.Request) {
			c.dropCollection(collection{r.PathValue("scope"), r.PathValue("name")})
		},
	} {
		mux.HandleFunc(pattern, func(_ http.ResponseWriter, r *http.Request) { c.edit(func() { change(r) }) })
	}
	return &http.Server{ErrorLog: log.New(io.Discard, "", 0), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != Username || password != Password {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	})}
}

// streamConfigs sends the cluster map, and then each later one.
func (c *Cluster) streamConfigs(w http.ResponseWriter, r *http.Request) {
	defer context.AfterFunc(r.Context(), func() { c.edit(func() {}) })()
	for revision := 0; r.Context().Err() == nil; {
		c.mu.Lock()
		for c.revision == revision && r.Context().Err() == nil {
			c.changed.Wait()
		}
		config := c.config()
		revision = c.revision
		c.mu.Unlock()
		fmt.Fprintf(w, "%s\n\n\n\n", config)
		_ = http.NewResponseController(w).Flush() // a client that has gone ends the context
	}
}
