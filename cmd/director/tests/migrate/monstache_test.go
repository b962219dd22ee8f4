package migrate

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// TestImportedConfigsFillTheIndexesThatMonstacheDoes runs each folder of testdata/monstache, in whose files DB stands
// for a database of the test's own:
//
//	monstache.toml  the config
//	source.txt      phases with blank lines between them. The first is there at the start, and the others happen live.
//	                A line is a command for MongoDB, or a request for the search server
//	indexed.txt     what Monstache 6.7.17 had indexed after each phase
//
// If DIRECTOR_RECORD_MONSTACHE names Monstache's binary, indexed.txt is first recorded anew.
func TestImportedConfigsFillTheIndexesThatMonstacheDoes(t *testing.T) {
	folders := e2e.Must(filepath.Glob("testdata/monstache/*"))(t)
	if len(folders) < 10 {
		t.Fatalf("only %d configs were found", len(folders))
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			t.Parallel()
			recording := filepath.Join(folder, "indexed.txt")
			if binary := os.Getenv("DIRECTOR_RECORD_MONSTACHE"); binary != "" {
				e2e.Check(t, os.WriteFile(recording, []byte(newScene(t, folder).record(binary)), 0o644))
			}
			s, want := newScene(t, folder), phases(string(e2e.Must(os.ReadFile(recording))(t)))
			if len(want) != len(s.phases) {
				t.Fatalf("%d of %d phases are recorded", len(want), len(s.phases))
			}
			imported(s.Project, 0, "monstache", append([]string{"monstache.toml", "--"}, s.flags...)...)
			s.play(0)
			d := s.Start().AwaitReady()
			for i := range s.phases {
				if i > 0 {
					s.play(i)
				}
				d.Until(s.holds(want[i]))
			}
			d.Stop()
			e2e.Check(t, s.holds(want[len(want)-1])())
		})
	}
}

func phases(text string) []string { return strings.Split(strings.TrimSpace(text), "\n\n") }

type scene struct {
	*e2e.Project
	view
	flags, phases []string
}

func newScene(t *testing.T, folder string) *scene {
	s := &scene{Project: suite.Project(t, ""), view: view{t, suite.Name(t), withoutListedDifferences(t)}}
	for _, entry := range e2e.Must(os.ReadDir(folder))(t) {
		s.Write(entry.Name(), strings.ReplaceAll(string(e2e.Must(os.ReadFile(filepath.Join(folder, entry.Name())))(t)), "DB", s.name))
	}
	s.Env = []string{"MONSTACHE_MONGO_URL=" + suite.Mongo(t).URI, "MONSTACHE_ES_URLS=" + suite.Search(t).URL}
	s.Env = append(s.Env, strings.Fields(s.Read("environment.txt"))...)
	s.flags, s.phases = append(strings.Fields(s.Read("flags.txt")), "-config-database-name", s.name+"_state"), phases(s.Read("source.txt"))
	return s
}

func (s *scene) play(phase int) {
	for line := range strings.SplitSeq(s.phases[phase], "\n") {
		if request, ok := strings.CutPrefix(line, http.MethodPut+" "); ok {
			path, body, _ := strings.Cut(request, " ")
			e2e.Check(s.t, suite.Search(s.t).Do(s.t.Context(), http.MethodPut, path, body, nil))
			continue
		}
		var command bson.D
		e2e.Check(s.t, bson.UnmarshalExtJSON([]byte(line), false, &command))
		e2e.Check(s.t, suite.Mongo(s.t).Client.Database(s.name).RunCommand(s.t.Context(), command).Err())
	}
}

// record takes a phase for done when the indexes have changed and then stood still for a while, as Monstache does not tell.
func (s *scene) record(binary string) string {
	const stillFor = 10 * time.Second
	s.play(0)
	held := e2e.Must(s.lines())(s.t)
	cmd := exec.Command(binary, append([]string{"-f", "monstache.toml", "-elasticsearch-max-seconds", "1"}, s.flags...)...)
	cmd.Dir, cmd.Env = s.Dir, append(os.Environ(), s.Env...)
	monstache := e2e.Must(testbed.Start(cmd))(s.t)
	defer monstache.Kill()
	var recorded []string
	for i := range s.phases {
		if i > 0 {
			s.play(i)
		}
		var changed time.Time
		for began := time.Now(); changed.IsZero() || time.Since(changed) < stillFor; time.Sleep(time.Second) {
			if lines := e2e.Must(s.lines())(s.t); !slices.Equal(lines, held) {
				held, changed = lines, time.Now()
			} else if time.Since(began) > e2e.Patience {
				s.t.Fatalf("phase %d changed nothing that a test could wait for:\n%s", i+1, monstache.Output())
			}
		}
		recorded = append(recorded, strings.Join(held, "\n"))
	}
	return strings.Join(recorded, "\n\n") + "\n"
}

var digit = regexp.MustCompile(`\d`)

// withoutListedDifferences takes out the fields that the manual says director adds, and keeps only the form of times.
func withoutListedDifferences(t *testing.T) func(*e2e.Hit, map[string]any) {
	return func(hit *e2e.Hit, body map[string]any) {
		delete(body, "_director")
		if body["_source_id"] != nil {
			date := strings.LastIndexByte(hit.Index, '.')
			hit.ID, hit.Index = "any", hit.Index[:date]+digit.ReplaceAllString(hit.Index[date:], "9")
			for _, added := range []string{"@timestamp", "_source_op", "_source_namespace", "_source_version"} {
				delete(body, added)
			}
		}
		if ts, ok := body["oplog_ts"].(map[string]any); ok && ts["I"] != nil {
			ts["T"], ts["I"] = digit.ReplaceAllString(canonical(t, ts["T"]), "9"), "any"
			body["oplog_date"] = digit.ReplaceAllString(body["oplog_date"].(string), "9")
		}
		patches, _ := body["changes"].([]any)
		for _, item := range patches {
			patch := item.(map[string]any)
			patch["ts"], patch["p"] = digit.ReplaceAllString(canonical(t, patch["ts"]), "9"), canonical(t, decode(t, []byte(patch["p"].(string))))
		}
	}
}
