package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/flow/route"
	"github.com/datastream-director/datastream/director/flow/tap"
	"github.com/datastream-director/datastream/director/flow/trial"
	"github.com/datastream-director/datastream/director/state"
)

// api serves the console. Each request has passed the guard.
type api struct {
	Web
	history history
}

func (a *api) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /api/status", get(func(*http.Request) (monitor.Status, error) { return a.Commands.Status() }))
	mux.Handle("GET /api/history", get(func(r *http.Request) (map[string][]sample, error) {
		after, _ := strconv.ParseInt(r.FormValue("after"), 10, 64) // none is all
		return a.history.since(r.Form["of"], after), nil
	}))
	mux.Handle("GET /api/config", get(func(*http.Request) (json.RawMessage, error) { return a.Config().Masked(), nil }))
	mux.Handle("GET /api/config.yaml", get(func(*http.Request) (string, error) { return a.Config().MaskedYAML() }))
	mux.Handle("POST /api/letters/groups", post(func(_ context.Context, f Filter) ([]LetterGroup, error) { return a.Commands.LetterGroups(f) }))
	mux.Handle("POST /api/letters/list", post(a.letters))
	mux.Handle("POST /api/letters/replay", post(func(_ context.Context, f Filter) (flow.Replayed, error) { return a.Commands.Replay(f, false) }))
	mux.Handle("POST /api/letters/purge", post(func(_ context.Context, f Filter) (int, error) { return a.Commands.Purge(f) }))
	mux.Handle("POST /api/play", post(func(ctx context.Context, t trial.Trial) (*route.Trace, error) { return trial.Play(ctx, a.Config(), t) }))
	mux.Handle("POST /api/sample", post(a.sample))
	return mux
}

// get sends an answer as JSON, or an error as text.
func get[Answer any](answer func(*http.Request) (Answer, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		const largestRequest = 1 << 20
		r.Body = http.MaxBytesReader(w, r.Body, largestRequest)
		value, err := answer(r)
		if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
			reply(w, http.StatusRequestEntityTooLarge, "the request is over 1 MiB")
		} else if err != nil {
			reply(w, http.StatusUnprocessableEntity, err.Error())
		} else {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(value) // it fails when the browser has gone
		}
	})
}

// post refuses a field that it does not know, since a misspelled filter would select every dead letter.
func post[Request, Answer any](answer func(context.Context, Request) (Answer, error)) http.Handler {
	return get(func(r *http.Request) (none Answer, err error) {
		var request Request
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&request); err != nil {
			return none, fmt.Errorf("read the request: %w", err)
		}
		return answer(r.Context(), request)
	})
}

type shownLetter struct {
	ID     string    `json:"id"`
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
	Record tap.View  `json:"record"`
}

var errEnough = errors.New("enough")

// letters returns the first few letters that match.
func (a *api) letters(_ context.Context, f Filter) ([]shownLetter, error) {
	const most = 25
	var secrets config.Redactor
	secrets.Add(a.Config().Secrets...)
	shown := []shownLetter{}
	err := a.Commands.Letters(f, func(l *state.Letter) error {
		view := tap.ViewOf(new(l.Record()))
		view.Redact(&secrets)
		if shown = append(shown, shownLetter{l.ID(), l.Time, l.Reason, view}); len(shown) == most {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return shown, err
}

// sample waits a little for a live record, to try in the playground.
func (a *api) sample(ctx context.Context, request tap.Request) (found *tap.View, err error) {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request.Rate = 10
	err = a.Commands.Tap(ctx, request, func(seen tap.Sample) error {
		for _, s := range seen.Sightings {
			if s.Before.Body != nil {
				found = &s.Before
				cancel()
				break
			}
		}
		return nil
	})
	if err == nil && found == nil {
		err = fmt.Errorf("no document came by within %s", patience)
	}
	return found, err
}
