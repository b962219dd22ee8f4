package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/rpc"
	"net/rpc/jsonrpc"
	"slices"
	"sync"

	"github.com/datastream-director/datastream/director/cluster"
	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow"
	"github.com/datastream-director/datastream/director/state"
)

// Relay stands in for Service in a cluster. It carries each command through the store to the members that hold the
// work in question, and merges their replies. While there are no members, it takes the work itself.
type Relay struct {
	store *state.Mongo
	// load is nil if only a running cluster will do.
	load Loader

	mu sync.Mutex
	// idle, once set, holds all the units.
	idle  *cluster.Member
	units []state.Work
}

func connectToCluster(ctx context.Context, uri string, load Loader) (*Client, error) {
	store, err := state.OpenMongo(ctx, uri)
	if err != nil {
		return nil, err
	}
	r := &Relay{store: store, load: load}
	client := r.client()
	client.relay = r
	return client, nil
}

// ClusterClient returns a client for a member of the cluster in a store.
func ClusterClient(store *state.Mongo) *Client { return (&Relay{store: store}).client() }

func (r *Relay) client() *Client {
	ours, theirs := net.Pipe()
	go serverOf(r).ServeCodec(jsonrpc.NewServerCodec(theirs))
	return &Client{rpc: jsonrpc.NewClient(ours)}
}

func (r *Relay) close() error {
	if r.idle != nil {
		r.idle.Close(context.Background())
	}
	return r.store.Close()
}

// scope selects the units that a command is about. An empty field selects all.
type scope struct{ input, target string }

// work returns the units in a scope, and sees to it that someone holds them.
func (r *Relay) work(s scope) ([]state.Work, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	units := r.units
	if r.idle == nil {
		view, err := r.store.Look(context.Background())
		if units = cluster.Work(view); err == nil && units == nil {
			err = r.takeOver(context.Background())
			units = r.units
		}
		if err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(slices.Clone(units), func(u state.Work) bool {
		return s.input != "" && !slices.Contains(u.Inputs, s.input) || s.target != "" && !slices.Contains(u.Targets, s.target)
	}), nil
}

func (r *Relay) takeOver(ctx context.Context) error {
	if r.load == nil {
		return errNotRunning
	}
	cfg, err := r.load(ctx, false)
	if err != nil {
		return err
	}
	secrets := new(config.Redactor)
	secrets.Add(cfg.Secrets...)
	r.units, r.idle = cluster.Units(cfg), cluster.NewMember(cluster.Options{
		Store: r.store, Idle: true, Engine: flow.Options{Log: slog.New(slog.DiscardHandler), Secrets: secrets},
		AnswerFor: new(Service).AnswerFor,
	})
	if _, err = r.idle.Apply(ctx, cfg); err == nil {
		err = r.idle.Wait(ctx)
	}
	if err != nil {
		return errors.New(secrets.Redact(err.Error()))
	}
	return nil
}

// gather has each unit in a scope carry out a command, and passes on the replies in the order of the units.
func gather[Request, Reply any](r *Relay, s scope, method string, request Request, merge func(Reply)) error {
	units, err := r.work(s)
	if err != nil {
		return err
	}
	requests := map[string]Request{}
	for _, u := range units {
		requests[u.Name] = request
	}
	return askAll(r, method, requests, func(_ string, reply Reply) { merge(reply) })
}

// askAll takes requests by the names of units, or by the ids of members.
func askAll[Request, Reply any](r *Relay, method string, requests map[string]Request, merge func(name string, reply Reply)) (err error) {
	type message struct {
		Method string     `json:"method"`
		Params [1]Request `json:"params"`
	}
	names := slices.Sorted(maps.Keys(requests))
	responses := make([]struct {
		Result Reply
		Error  string
	}, len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Go(func() {
			request, _ := json.Marshal(message{"Service." + method, [1]Request{requests[name]}}) // it has come as JSON
			answer, err := r.store.Ask(context.Background(), name, request)
			if err == nil {
				err = json.Unmarshal(answer, &responses[i])
			}
			if err != nil {
				responses[i].Error = err.Error()
			}
		})
	}
	asking.Wait()
	told := map[string]bool{}
	for i, response := range responses {
		if response.Error == "" {
			merge(names[i], response.Result)
		} else if !told[response.Error] {
			told[response.Error], err = true, errors.Join(err, fmt.Errorf("%s: %s", names[i], response.Error))
		}
	}
	return err
}

// Answer carries out a command that a Relay has sent to the member itself.
func (s *Service) Answer(request []byte) []byte { return answer(s.server(), request) }

// AnswerFor returns what carries out the commands that a Relay sends to one of the member's units.
func (s *Service) AnswerFor(u *cluster.Unit, engine *flow.Engine) cluster.Answerer {
	own := &UnitService{Service: &Service{Engine: engine, Reloader: s.Reloader}, config: u.Config}
	own.Load = func(context.Context, bool) (*config.Config, error) { return u.Config, nil }
	server := serverOf(own)
	return func(request []byte) []byte { return answer(server, request) }
}

func answer(server *rpc.Server, request []byte) []byte {
	var reply bytes.Buffer
	_ = server.ServeRequest(jsonrpc.NewServerCodec(struct { // the reply tells of a failure
		io.ReadCloser
		io.Writer
	}{io.NopCloser(bytes.NewReader(request)), &reply}))
	return reply.Bytes()
}
