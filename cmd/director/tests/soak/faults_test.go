package soak

import (
	"errors"
	"net/http"
	"strings"
	"syscall"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/osstest"
)

// A trouble befalls a server, and so both directors, until end is called.
type trouble func() (end func())

// A blow befalls a director.
type blow func()

func (s *soak) troubles() map[string]trouble {
	hangUp := bson.E{Key: "closeConnection", Value: true}
	return map[string]trouble{
		"search is away":        func() func() { return s.proxy.During(e2e.Refuse(http.StatusBadGateway)) },
		"search is busy":        func() func() { return s.proxy.During(e2e.Refuse(http.StatusTooManyRequests)) },
		"search loses replies":  func() func() { return s.proxy.During(e2e.LoseReplies()) },
		"MongoDB crashes":       s.crashMongo,
		"MongoDB cuts writes":   func() func() { return e2e.FailWrites(s.t, s.mongo, hangUp) },
		"MongoDB confirms none": func() func() { return e2e.FailWrites(s.t, s.mongo, e2e.Unconfirmed()) },
		"MongoDB cuts reads": func() func() {
			return e2e.FailCommands(s.t, s.mongo, []string{"find", "aggregate", "getMore"}, hangUp)
		},
		"Couchbase fails over": s.failOver,
		"Couchbase cuts sockets": func() func() {
			s.couch.Allow(s.random.IntN(50))
			return func() { s.couch.CutSockets(); s.couch.Allow(-1) }
		},
		"Couchbase purges": func() func() {
			s.couch.Allow(0)
			return func() { s.couch.PurgeTombstones(); s.couch.CutSockets(); s.couch.Allow(-1) }
		},
		"OSS fails": s.failOSS,
	}
}

func (s *soak) crashMongo() (end func()) {
	s.traffic.between(func() { s.traffic.mongoDown = true })
	e2e.Check(s.t, s.mongo.Kill())
	return func() {
		e2e.Check(s.t, s.mongo.Restart(e2e.Context(s.t)))
		s.traffic.between(func() { s.traffic.mongoDown = false })
	}
}

// failOver loses the changes that a node has taken meanwhile.
func (s *soak) failOver() (end func()) {
	s.traffic.between(s.traffic.adoptBucket)
	s.couch.HoldReplicas(true)
	return func() {
		s.couch.Failover(s.random.IntN(3))
		s.couch.HoldReplicas(false)
		s.pause(2 * time.Second)
		s.couch.Rebalance()
	}
}

func (s *soak) failOSS() (end func()) {
	set := func(hooks osstest.Hooks) {
		for _, site := range s.sites() {
			site.oss.SetHooks(hooks)
		}
	}
	faults := []osstest.Fault{{}, {CutAfter: 40}, {Status: http.StatusServiceUnavailable, Code: "ServiceUnavailable"}}
	fault := faults[s.random.IntN(len(faults))]
	set(osstest.Hooks{Download: func(string, int64) osstest.Fault { return fault }, Acknowledge: func(string) bool { return false }})
	return func() { set(osstest.Hooks{}) }
}

func (s *soak) blows() map[string]blow {
	b := s.battered
	signal := func(kind string, signal syscall.Signal) blow {
		return func() { b.director.SignalPlugins(kind, signal) }
	}
	return map[string]blow{
		"director is killed": func() { b.kill(); b.start() },
		"director is killed again and again": func() {
			for range 3 {
				b.kill()
				b.start()
				s.pause(4 * time.Second)
			}
		},
		"director is restarted": func() { b.director.AwaitLog("msg=started"); b.director.Stop(); b.start() },
		"inputs are killed":     signal("input", syscall.SIGKILL),
		"targets are killed":    signal("target", syscall.SIGKILL),
		"a plugin freezes": func() {
			kinds := []string{"input mongodb", "input couchbase", "input oss", "input file", "target elasticsearch", "target mongodb", "target file"}
			b.director.SignalPlugins(kinds[s.random.IntN(len(kinds))], syscall.SIGSTOP)
		},
		"the config is edited": s.edit,
		"the config is broken": s.breakConfig,
		"a target is copied again": func() {
			b.director.AwaitLog("msg=started")
			b.Run(0, "resync", "--target", []string{"plain", "regional", "joined", "scripted"}[s.random.IntN(4)])
		},
		"the disk fills": s.fillDisk,
		"bad lines come": func() {
			for _, site := range s.sites() {
				site.writeBadLines(5, 20)
			}
		},
	}
}

func (s *soak) edit() {
	shape := &s.battered.shape
	shape.batchSize = 10 + s.random.IntN(200)
	shape.copyConcurrency = 1 + s.random.IntN(2)
	shape.queued = !shape.queued
	for _, site := range s.sites() {
		site.shape.label++
		site.shape.spare++
		site.configure()
	}
}

func (s *soak) breakConfig() {
	for _, site := range s.sites() {
		site.director.AwaitLog("msg=started") // a start has no old config to run
		site.Write("director.yaml", strings.Replace(site.Read("director.yaml"), "pipelines: join", "pipelines: jion", 1))
	}
	s.pause(3 * time.Second)
	s.edit()
}

// fillDisk keeps the disk full until director has given up, and has done so again at a start.
func (s *soak) fillDisk() {
	b := s.battered
	b.disk.fill(s.t)
	b.writeBadLines(48, 256<<10) // more than the room that the store has set aside
	awaitExit := func() {
		e2e.Until(s.t, func() error {
			if b.disk.fill(s.t); !b.exited() {
				return errors.New("director runs on with a full disk")
			}
			return nil
		})
		e2e.Contains(s.t, b.director.Wait(1).Stderr, "no space left on device")
	}
	awaitExit()
	b.start()
	awaitExit()
	b.disk.free(s.t)
	b.start()
}
