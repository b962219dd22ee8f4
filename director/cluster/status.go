package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/datastream-director/datastream/director/flow"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/wait"
)

// Status returns that of this member alone. One that has no work is ready, since it would take some.
func (m *Member) Status() monitor.Status {
	m.mu.Lock()
	own := monitor.Status{Time: time.Now(), Started: m.started}
	if m.trouble != nil {
		own.Troubles = append(own.Troubles, m.Engine.Secrets.Redact("cluster: "+m.trouble.Error()))
	}
	holdings := maps.Clone(m.holdings)
	m.mu.Unlock()
	var parts []monitor.Status
	for name, h := range holdings {
		if engine := h.engine.Load(); h.wanted.Err() != nil {
			continue
		} else if engine != nil {
			parts = append(parts, engine.Status())
		} else {
			own.Troubles = append(own.Troubles, m.Engine.Secrets.Redact(fmt.Sprintf("unit %s: %v", name, *h.trouble.Load())))
		}
	}
	status := monitor.Merge(append(parts, own)...)
	if m.Complete != nil {
		return m.Complete(status)
	}
	return status
}

// clusterStatus falls back on the member's own.
func (m *Member) clusterStatus(ctx context.Context) monitor.Status {
	if status, err := Survey(ctx, m.Store); err == nil && status.Cluster != nil {
		return status
	}
	return m.Status()
}

// keepReport prepares the status for the member's card. An engine may be slow to give it, and a renewal must not wait.
func (m *Member) keepReport(term *state.Term) {
	for m.prepareReport(); wait.For(term.Life(), term.Interval()/2) == nil; {
		m.prepareReport()
	}
}

func (m *Member) prepareReport() {
	status := m.Status()
	host, _ := os.Hostname()
	report, _ := json.Marshal(status) // without one the member is listed, and no more
	m.reported.Store(&state.Card{Member: state.Member{Host: host, Listen: status.Listen, Version: status.Version}, Report: report})
}

// Progress returns, by unit or input, how far its finite work has come.
func (m *Member) Progress() map[string]*pb.Progress {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := map[string]*pb.Progress{}
	for _, h := range m.holdings {
		if engine := h.engine.Load(); engine != nil {
			shard := h.unit.Load().Shard
			for input, progress := range engine.Progress() {
				shard.Input = input
				all[shard.String()] = progress
			}
		}
	}
	return all
}

// Counts returns those of the work that the member has given up, which after Close is all.
func (m *Member) Counts() flow.Counts {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.counts
}

func (m *Member) retire(h *holding, engine *flow.Engine) {
	m.mu.Lock()
	defer m.mu.Unlock()
	h.engine.Store(nil)
	counts := engine.Counts()
	for name, n := range m.counts.Own {
		counts.Own[name] += n
	}
	m.counts = flow.Counts{
		Written: m.counts.Written + counts.Written, Filtered: m.counts.Filtered + counts.Filtered,
		DeadLettered: m.counts.DeadLettered + counts.DeadLettered, Own: counts.Own,
	}
}

// Work returns the units that a cluster's members share. There are none if it has no members.
func Work(view state.View) []state.Work {
	if members := crew(view.Cards); members != nil {
		return members[0].Units
	}
	return nil
}

// Survey returns the status of a whole cluster, as of its members' last renewals. Its Cluster is nil if there are none.
func Survey(ctx context.Context, store *state.Mongo) (monitor.Status, error) {
	view, err := store.Survey(ctx)
	if err != nil || view.Cards == nil {
		return monitor.Status{}, err
	}
	roll, working := new(state.Roll), crew(view.Cards)
	var parts []monitor.Status
	var standby []string
	for _, card := range view.Cards {
		if card.Standby = card.Units != nil && card.Routing != working[0].Routing; card.Standby {
			standby = append(standby, card.ID)
		}
		var part monitor.Status
		_ = json.Unmarshal(card.Report, &part) // what another release spells otherwise is left out
		for i, trouble := range part.Troubles {
			part.Troubles[i] = trouble + " (on " + card.ID + ")"
		}
		part.Listen = ""
		roll.Members, parts = append(roll.Members, card.Member), append(parts, part)
	}
	status := monitor.Merge(parts...)
	for _, unit := range Work(view) {
		if roll.Units = append(roll.Units, state.Holding{Unit: unit.Name, Member: view.Holders[unit.Name]}); view.Holders[unit.Name] == "" {
			status.Troubles = append(status.Troubles, "unit "+unit.Name+": no member has it yet")
		}
	}
	if standby != nil {
		roll.Notes = append(roll.Notes, "the members' configs differ in where records go, so these stand by until most have theirs: "+strings.Join(standby, ", "))
	}
	if slices.ContainsFunc(working, func(c state.Card) bool { return c.Config != working[0].Config }) {
		roll.Notes = append(roll.Notes, "the members' configs differ, but not in where records go, so each does its share with its own")
	}
	status.Cluster = roll
	return status, nil
}
