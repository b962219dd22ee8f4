package couchtest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/couchbase/gocbcore/v10"
)

// Access is how to reach a bucket, on this package's server or on a real one.
type Access struct {
	Host                       string
	DataPort, ManagementPort   int
	Bucket, Username, Password string
}

// ParseAccess reads couchbase://user:password@host/bucket, for a cluster on its usual ports.
func ParseAccess(address string) (Access, error) {
	u, err := url.Parse(address)
	if err != nil || u.User == nil || len(u.Path) < 2 {
		return Access{}, errors.New("this does not name a bucket; write couchbase://user:password@host/bucket")
	}
	password, _ := u.User.Password()
	return Access{Host: u.Hostname(), DataPort: 11210, ManagementPort: 8091, Bucket: u.Path[1:], Username: u.User.Username(), Password: password}, nil
}

// Data returns the address of the data service.
func (a Access) Data() string { return net.JoinHostPort(a.Host, strconv.Itoa(a.DataPort)) }

// Management returns the address of the management service.
func (a Access) Management() string { return net.JoinHostPort(a.Host, strconv.Itoa(a.ManagementPort)) }

// Properties returns the settings of a couchbase input, as the members of a YAML mapping in flow style.
func (a Access) Properties() string {
	return fmt.Sprintf("hosts: [%q], management_port: %d, bucket: %q, username: %q, password: %q", a.Data(), a.ManagementPort, a.Bucket, a.Username, a.Password)
}

// Seeds returns the addresses as gocbcore takes them.
func (a Access) Seeds() gocbcore.SeedConfig {
	return gocbcore.SeedConfig{MemdAddrs: []string{a.Data()}, HTTPAddrs: []string{a.Management()}}
}

// Security returns the credentials as gocbcore takes them.
func (a Access) Security() gocbcore.SecurityConfig {
	return gocbcore.SecurityConfig{Auth: gocbcore.PasswordAuthProvider{Username: a.Username, Password: a.Password}}
}

// Client writes to a bucket as an application would.
type Client struct {
	access Access
	agent  *gocbcore.Agent
}

const clientTimeout = 20 * time.Second

// Connect returns at once. The client's calls wait for the connection.
func (a Access) Connect() (*Client, error) {
	agent, err := gocbcore.CreateAgent(&gocbcore.AgentConfig{
		BucketName: a.Bucket, SeedConfig: a.Seeds(), SecurityConfig: a.Security(),
		IoConfig: gocbcore.IoConfig{UseCollections: true}, KVConfig: gocbcore.KVConfig{ConnectionBufferSize: 64 << 10},
		DefaultRetryStrategy: gocbcore.NewBestEffortRetryStrategy(nil),
	})
	return &Client{a, agent}, err
}

// Close ends the client's connections.
func (c *Client) Close() { c.agent.Close() }

// Set writes a value.
func (c *Client) Set(scope, collection, key, value string) error {
	done := make(chan error, 1)
	_, err := c.agent.Set(gocbcore.SetOptions{
		ScopeName: scope, CollectionName: collection, Key: []byte(key), Value: []byte(value), Deadline: time.Now().Add(clientTimeout),
	}, func(_ *gocbcore.StoreResult, err error) { done <- err })
	if err != nil {
		return err
	}
	return <-done
}

// Delete removes a document.
func (c *Client) Delete(scope, collection, key string) error {
	done := make(chan error, 1)
	_, err := c.agent.Delete(gocbcore.DeleteOptions{
		ScopeName: scope, CollectionName: collection, Key: []byte(key), Deadline: time.Now().Add(clientTimeout),
	}, func(_ *gocbcore.DeleteResult, err error) { done <- err })
	if err != nil {
		return err
	}
	return <-done
}

// CreateScope adds a scope.
func (c *Client) CreateScope(scope string) error { return c.manage(http.MethodPost, "", "name="+scope) }

// DropScope removes a scope with all that it holds.
func (c *Client) DropScope(scope string) error { return c.manage(http.MethodDelete, "/"+scope, "") }

// CreateCollection adds a collection to a scope.
func (c *Client) CreateCollection(scope, collection string) error {
	return c.manage(http.MethodPost, "/"+scope+"/collections", "name="+collection)
}

// DropCollection removes a collection.
func (c *Client) DropCollection(scope, collection string) error {
	return c.manage(http.MethodDelete, "/"+scope+"/collections/"+collection, "")
}

func (c *Client) manage(method, path, form string) error {
	request, err := http.NewRequest(method, "http://"+c.access.Management()+"/pools/default/buckets/"+c.access.Bucket+"/scopes"+path, strings.NewReader(form))
	if err != nil {
		return err
	}
	request.SetBasicAuth(c.access.Username, c.access.Password)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := (&http.Client{Timeout: clientTimeout}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if reply, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s: %s %s", method, request.URL.Path, response.Status, reply)
	}
	return nil
}
