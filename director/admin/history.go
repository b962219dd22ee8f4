package admin

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/datastream-director/datastream/director/flow/monitor"
)

const (
	sampleInterval = 2 * time.Second
	historyLength  = int(30 * time.Minute / sampleInterval)
)

// history keeps recent rates and lags, so that the console's charts are full when it opens.
type history struct {
	mu sync.Mutex
	// series go by "kind/name", and by "input" and "target" for all of that kind.
	series map[string][]sample
}

type sample struct {
	Time int64   `json:"time"` // in Unix seconds
	Rate float32 `json:"rate"`
	Lag  float32 `json:"lag"`
}

func (h *history) follow(ctx context.Context, commands *Client) {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			if status, err := commands.Status(); err == nil { // a gap in the charts shows the failure
				h.add(now, status)
			}
		case <-ctx.Done():
			return
		}
	}
}

// add forgets the components that the status lacks.
func (h *history) add(now time.Time, status monitor.Status) {
	latest := map[string]sample{}
	note := func(key string, rate, lag float64) {
		latest[key] = sample{now.Unix(), latest[key].Rate + float32(rate), max(latest[key].Lag, float32(lag))}
	}
	for _, c := range slices.Concat(status.Inputs, status.Targets, status.Processors) {
		note(c.Kind, c.Rate, c.UnplannedLag())
		note(c.Kind+"/"+c.Name, c.Rate, c.Lag)
	}
	for _, r := range status.Routes {
		note("route/"+r.Name, r.Rate, 0)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	series := make(map[string][]sample, len(latest))
	for key, s := range latest {
		earlier := h.series[key]
		series[key] = append(earlier[max(len(earlier)+1-historyLength, 0):], s)
	}
	h.series = series
}

// since returns some series from after a time. Samples never change once they are added.
func (h *history) since(keys []string, after int64) map[string][]sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	found := map[string][]sample{}
	for _, key := range keys {
		at, _ := slices.BinarySearchFunc(h.series[key], after+1, func(s sample, from int64) int { return int(s.Time - from) })
		found[key] = h.series[key][at:]
	}
	return found
}
