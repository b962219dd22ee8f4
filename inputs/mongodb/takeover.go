package mongodb

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/plugins/mongoconn"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

// TakeOver says how to carry on where Monstache has stopped.
type TakeOver struct {
	From        string            `json:"from" required:"true" enum:"monstache" doc:"The tool that has written to the targets until now."`
	Resume      bool              `json:"resume" default:"true" doc:"Starts from its saved position, with no copy. Otherwise, or if none is saved, the input starts as it would without take_over."`
	Database    string            `json:"database" default:"monstache" doc:"Its config-database-name. No pattern in namespaces matches Monstache's collections there."`
	ResumeName  string            `json:"resume_name" default:"default" doc:"Its resume-name."`
	ClusterName string            `json:"cluster_name" doc:"Its cluster-name."`
	Workers     []string          `json:"workers" doc:"Its workers."`
	Margin      settings.Duration `json:"margin" default:"1h" doc:"How long before the saved position to start, since that can be ahead of what was indexed."`
	ClockAhead  settings.Duration `json:"clock_ahead" default:"15m" max:"604800" doc:"The most by which its clock may have been ahead. Versions start above that."`
}

// Shards would each work out a lift of their own, and one's drop could then remove another's newer documents.
var errTakeOverInShards = sdk.Fatalf("a take-over needs the whole input, so that all versions start from one floor; " +
	"start once without shards, and then set it again, which copies nothing unless the input has joins")

// resumeNames returns the names under which positions are saved.
func (t *TakeOver) resumeNames() []string {
	prefix := ""
	switch {
	case len(t.Workers) == 0 && t.ClusterName == "":
		return []string{t.ResumeName}
	case len(t.Workers) == 0:
		return []string{t.ClusterName}
	case t.ClusterName != "":
		prefix = t.ClusterName + ":"
	}
	names := make([]string, len(t.Workers))
	for i, worker := range t.Workers {
		names[i] = prefix + worker
	}
	return names
}

// savedPositions returns the times of Monstache's timestamps and tokens, by resume name.
func (d *deployment) savedPositions(ctx context.Context) (map[string][]clusterTime, error) {
	times := map[string][]clusterTime{}
	for _, collection := range []string{"monstache", "tokens"} {
		var saved []bson.Raw
		cursor, err := d.collection(d.TakeOver.Database+"."+collection).Find(ctx, bson.D{})
		if err == nil {
			err = cursor.All(ctx, &saved)
		}
		if mongoconn.HasCode(err, codeUnauthorized) {
			return nil, sdk.Fatalf(`the user may not read Monstache's saved position; grant it {role: "read", db: %q}, or set take_over.resume: false`, d.TakeOver.Database)
		} else if err != nil {
			return nil, fmt.Errorf("read Monstache's saved position: %w", err)
		}
		for _, position := range saved {
			seconds, increment, _ := position.Lookup("ts").TimestampOK()
			name, at := textOf(position.Lookup("_id")), clusterTimeOf(bson.Timestamp{T: seconds, I: increment})
			if token, ok := position.Lookup("token").DocumentOK(); ok {
				name, at = textOf(position.Lookup("resumeName")), timeOfToken(token)
			}
			if at > 0 {
				times[name] = append(times[name], at)
			}
		}
	}
	return times, nil
}

// inheritedTime returns the time from which to follow in Monstache's place, or 0 if it has left none. Its positions
// are those of the last events that it read, one for each worker and perhaps for each stream, so the oldest counts.
func (d *deployment) inheritedTime(ctx context.Context) (clusterTime, error) {
	if !d.TakeOver.Resume || !d.Follow || d.startAt != (startAt{}) {
		return 0, nil
	}
	saved, err := d.savedPositions(ctx)
	if err != nil {
		return 0, err
	}
	var times []clusterTime
	for _, name := range d.TakeOver.resumeNames() {
		if times = append(times, saved[name]...); saved[name] == nil {
			d.log.Warn("Monstache has saved no position under this name", "name", name, "database", d.TakeOver.Database, "names_there", sortedKeys(saved))
		}
	}
	switch {
	case times == nil && len(saved) > 0 && !d.Copy:
		return 0, sdk.Fatalf("Monstache's positions are saved under %q, and not under %q; correct resume_name, cluster_name and workers in take_over", sortedKeys(saved), d.TakeOver.resumeNames())
	case times == nil:
		return 0, nil
	}
	from := max(min(slices.Min(times), d.now)>>32-clusterTime(d.TakeOver.Margin.Seconds()), 1) << 32
	if err := d.canStreamFrom(ctx, from); !historyIsLost(err) {
		return from, err
	}
	if from, err = d.earliest(ctx); err != nil {
		return 0, err
	}
	if newest := slices.Max(times); from > newest {
		return 0, sdk.Fatalf("the oplog no longer reaches back to Monstache's saved position, %s; set take_over.resume: false to copy afresh", newest.wall().Format(time.RFC3339))
	}
	d.log.Warn("the oplog does not hold all of the margin before Monstache's saved position; run director verify --repair afterwards", "starts_at", from.wall())
	return from, nil
}

// inherit returns where the stream starts, or nil if Monstache has not said.
func (d *deployment) inherit(ctx context.Context) (*bookmark, error) {
	from, err := d.inheritedTime(ctx)
	if from == 0 || err != nil {
		return nil, err
	}
	d.log.Info("taking over from Monstache, with no copy", "from", from.wall())
	return &bookmark{Time: from}, nil
}

func (d *deployment) liftFrom(position clusterTime) lift {
	latest := max(d.now.wall().Unix(), d.wall.Unix(), time.Now().Unix())
	return lift{From: position, Until: d.now, Floor: clusterTime(latest+int64(d.TakeOver.ClockAhead.Seconds())+1) << 32}
}
