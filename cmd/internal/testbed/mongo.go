package testbed

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// MongoURIEnv is the variable that names a running server to [SharedMongo].
const MongoURIEnv = "DIRECTOR_MONGODB_URI"

const (
	mongoVersionEnv = "DIRECTOR_MONGODB_VERSION"
	mongoVersion    = "8.0.23"
)

// MongoOptions shapes a MongoDB deployment. The zero value is a replica set of
// one member. Test commands, such as failCommand, are always enabled.
type MongoOptions struct {
	Standalone bool        // one server with no replica set, and so no change streams
	Members    int         // size of the replica set
	TinyOplog  bool        // a 1 MB oplog, which [Mongo.RollOplog] overflows in seconds
	Auth       bool        // demand authentication; URI then carries a root user
	Args       []string    // further arguments for every mongod
	TLS        *tls.Config // how the testbed itself connects, when Args demand TLS

	setName string
}

// Mongo is a running MongoDB deployment. Its methods must not be called
// concurrently.
type Mongo struct {
	URI    string        // has a query string, if started here: add options with "&"
	Client *mongo.Client // connected to URI until Close

	opts    MongoOptions
	dir     string
	members []*node // empty if the environment names the server
}

// SharedMongo connects to the replica set that DIRECTOR_MONGODB_URI names, or
// else starts one. Callers should touch only databases of their own.
func SharedMongo(ctx context.Context) (*Mongo, error) {
	uri := os.Getenv(MongoURIEnv)
	if uri == "" {
		return StartMongo(ctx, MongoOptions{})
	}
	client, err := mongo.Connect(options.Client().ApplyURI(uri))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", MongoURIEnv, err)
	}
	m := &Mongo{URI: uri, Client: client}
	if err := client.Ping(ctx, nil); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", MongoURIEnv, err), m.Close())
	}
	return m, nil
}

// StartMongo starts a private deployment and returns when it takes writes.
func StartMongo(ctx context.Context, opts MongoOptions) (*Mongo, error) {
	if opts.Standalone && (opts.Members > 1 || opts.TinyOplog) {
		return nil, errors.New("start MongoDB: a standalone server has neither members nor an oplog")
	}
	version := cmp.Or(os.Getenv(mongoVersionEnv), mongoVersion)
	home, err := install(ctx, "mongodb", version)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "director-mongodb-")
	if err != nil {
		return nil, err
	}
	opts.setName = cmp.Or(opts.setName, "rs0")
	m := &Mongo{opts: opts, dir: dir}
	if err := m.create(ctx, filepath.Join(home, "bin", "mongod"), version); err != nil {
		return nil, errors.Join(fmt.Errorf("start MongoDB: %w", err), m.Close())
	}
	return m, nil
}

func (m *Mongo) create(ctx context.Context, mongod, version string) error {
	args, err := m.commonArgs(version)
	if err != nil {
		return err
	}
	for range max(1, m.opts.Members) {
		if err := m.addMember(mongod, args); err != nil {
			return err
		}
	}
	if err := m.startMembers(ctx); err != nil {
		return err
	}
	uri := url.URL{Scheme: "mongodb", Host: strings.Join(m.Addrs(), ","), Path: "/", RawQuery: "directConnection=true"}
	if !m.opts.Standalone {
		uri.RawQuery = "replicaSet=" + m.opts.setName
		if err := m.initiate(ctx); err != nil {
			return err
		}
	}
	if m.opts.Auth {
		if uri.User, err = m.createRoot(ctx, uri.String()); err != nil {
			return err
		}
	}
	m.URI = uri.String()
	if m.Client, err = m.connect(m.URI); err != nil {
		return err
	}
	return m.awaitWrites(ctx)
}

func (m *Mongo) commonArgs(version string) ([]string, error) {
	args := []string{
		"--nounixsocket", "--quiet",
		"--setParameter", "enableTestCommands=1",
		"--setParameter", "diagnosticDataCollectionEnabled=false",
	}
	major, _, _ := strings.Cut(version, ".")
	if n, _ := strconv.Atoi(major); n >= 5 {
		// Since 5.0 a member otherwise lingers for 15 seconds after SIGTERM.
		args = append(args, "--setParameter", "shutdownTimeoutMillisForSignaledShutdown=100")
	}
	if !m.opts.Standalone {
		args = append(args, "--replSet", m.opts.setName)
	}
	if m.opts.TinyOplog {
		// The oplog is cut only behind a checkpoint, so take one every second.
		args = append(args, "--oplogSize", "1", "--syncdelay", "1")
	}
	if m.opts.Auth {
		keyFile := filepath.Join(m.dir, "keyfile")
		if err := os.WriteFile(keyFile, []byte(rand.Text()), 0o600); err != nil {
			return nil, err
		}
		args = append(args, "--auth", "--keyFile", keyFile)
	}
	return append(args, m.opts.Args...), nil
}

func (m *Mongo) addMember(mongod string, args []string) error {
	addr, err := FreeAddr()
	if err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(addr)
	data := filepath.Join(m.dir, port)
	args = slices.Concat([]string{"--bind_ip", host, "--port", port, "--dbpath", data}, args)
	m.members = append(m.members, &node{addr: addr, command: func() *exec.Cmd { return exec.Command(mongod, args...) }})
	return os.Mkdir(data, 0o700)
}

func (m *Mongo) startMembers(ctx context.Context) error {
	for _, member := range m.members {
		if err := member.start(); err != nil {
			return err
		}
	}
	for _, member := range m.members {
		err := member.await(ctx, func(ctx context.Context) error {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", member.addr)
			if err != nil {
				return err
			}
			return conn.Close()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *Mongo) connect(uri string) (*mongo.Client, error) {
	// Frequent heartbeats notice a restart or an election without delay.
	opts := options.Client().ApplyURI(uri).SetHeartbeatInterval(500 * time.Millisecond)
	if m.opts.TLS != nil {
		opts.SetTLSConfig(m.opts.TLS)
	}
	return mongo.Connect(opts)
}

// Addrs returns each member's host:port, or nothing if the environment names
// the server.
func (m *Mongo) Addrs() []string {
	var addrs []string
	for _, member := range m.members {
		addrs = append(addrs, member.addr)
	}
	return addrs
}

// Stop shuts every member down cleanly, keeping its data for [Mongo.Restart].
func (m *Mongo) Stop(ctx context.Context) error {
	if len(m.members) == 0 {
		return errNotOurs
	}
	var errs []error
	for _, member := range m.members {
		errs = append(errs, member.stop(ctx))
	}
	return errors.Join(errs...)
}

// Kill crashes every member, keeping its data for [Mongo.Restart].
func (m *Mongo) Kill() error {
	if len(m.members) == 0 {
		return errNotOurs
	}
	for _, member := range m.members {
		member.kill()
	}
	return nil
}

// Restart brings a stopped or killed deployment back on the same ports and
// data, and returns when it takes writes.
func (m *Mongo) Restart(ctx context.Context) error {
	if len(m.members) == 0 {
		return errNotOurs
	}
	if err := m.startMembers(ctx); err != nil {
		return err
	}
	return m.awaitWrites(ctx)
}

// Close disconnects. If the deployment was started here, Close also ends it
// and removes its data.
func (m *Mongo) Close() error {
	if m.Client != nil {
		disconnect(m.Client)
	}
	for _, member := range m.members {
		member.kill()
	}
	return os.RemoveAll(m.dir)
}

// disconnect waits only briefly, since the server may be down.
func disconnect(client *mongo.Client) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = client.Disconnect(ctx)
}
