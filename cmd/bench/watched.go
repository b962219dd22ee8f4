package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/datastream-director/datastream/cmd/internal/testbed"
	"github.com/datastream-director/datastream/director/admin"
)

// watched gives director the same work twice: scraped and with a console open, and listening nowhere.
func watched(m mirror) preparation {
	return func(ctx context.Context, l *lab) ([]contender, error) {
		run, err := m.prepare(ctx, l)
		return []contender{director(l, "watched").enter(whileWatching(run)), director(l, "listen: off").enter(run)}, err
	}
}

func whileWatching(run race) race {
	return func(ctx context.Context, l *lab, t tool) (result, error) {
		address, err := testbed.FreeAddr()
		if err != nil {
			return result{}, err
		}
		watching, stop := context.WithCancel(ctx)
		var watcher errgroup.Group
		t.command = func(_ context.Context, l *lab, j job) (*exec.Cmd, error) {
			cmd, err := directorCommand(l, "director.yaml", j, "--listen", address)
			if err == nil {
				watcher.Go(func() error { return watch(watching, address, filepath.Join(cmd.Dir, "state")) })
			}
			return cmd, err
		}
		r, err := run(ctx, l, t)
		stop()
		return r, errors.Join(err, watcher.Wait())
	}
}

// watch asks each second for what Prometheus and the console do, until ctx ends. It fails if it never got an answer.
func watch(ctx context.Context, address, state string) error {
	var failure error
	for answered, pause := false, 10*time.Millisecond; ; {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			if answered {
				return nil
			}
			return errors.Join(errors.New("director never answered its watcher"), failure)
		}
		if failure = look(ctx, address, state); failure == nil {
			answered, pause = true, time.Second
		}
	}
}

func look(ctx context.Context, address, state string) error {
	token, err := admin.ReadToken(state)
	if err != nil {
		return err
	}
	for _, path := range []string{"/metrics", "/api/status", "/api/history?of=input&of=target", "/api/config"} {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, response.Body)
		if response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
			return errors.Join(fmt.Errorf("%s answers %s", path, response.Status), err)
		}
	}
	return nil
}
