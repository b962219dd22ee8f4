package couchbase_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/couchtest"
	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/plugins/plugintest"
	"github.com/datastream-director/datastream/plugins/process"
)

func TestTheInputConforms(t *testing.T) {
	s := newScope(t)
	for n := range 3000 {
		s.put("items", fmt.Sprint("k", n), body(n))
	}
	plugintest.Test(t, plugintest.Subject{
		Executable: process.Executable{Path: suite.Binary(t), Args: []string{"plugin", "serve", "input", "couchbase"}},
		Properties: "{" + s.input("items") + "}",
	})
}

func TestOnlyDocumentsAreSent(t *testing.T) {
	s := newScope(t)
	s.put("items", "doc", ` {"big":12345678901234567890}`, "binary", "\x00\xff", "counter", "12", "array", "[1]", "negative", "-1", "old", "{}",
		"_sync:seq", "{}", "_txn:atr-1", "{}", "_connector:cbes:g:checkpoint:0#292", "{}")
	e2e.Check(t, s.Delete(s.name, "items", "old"))
	const doc = `copy doc {"big":12345678901234567890}`

	wrapping := suite.Project(t, logConfig, s.input("items")+", wrap_counters: true, internal_keys: true, compression: false")
	wrapping.Once(0)
	e2e.Check(t, holds(t, wrapping, "out.jsonl", doc, `copy counter {"value":12}`, "copy _sync:seq {}", "copy _txn:atr-1 {}", "copy _connector:cbes:g:checkpoint:0#292 {}")())

	p := suite.Project(t, logConfig, s.input("items"))
	p.Once(0)
	e2e.Check(t, holds(t, p, "out.jsonl", doc)())
	s.put("items", "doc", "no longer JSON", "_sync:seq", `{"n":2}`)
	p.Once(0)
	e2e.Check(t, holds(t, p, "out.jsonl", doc, "delete doc")())
}

func TestStartingNowLeavesOldDocumentsUntilAResync(t *testing.T) {
	s := newScope(t)
	s.put("items", "old", "{}", "changed", "{}")
	p := suite.Project(t, logConfig, s.input("items")+", start_at: now")
	d := p.Start().AwaitReady()
	s.put("items", "changed", `{"n":1}`)
	d.Until(holds(t, p, "out.jsonl", `update changed {"n":1}`))
	p.Run(0, "resync", "--target", "log")
	d.Until(holds(t, p, "out.jsonl", `update changed {"n":1}`, `copy changed {"n":1}`, "copy old {}"))
}

func TestOnlyWhatIsNewToTheConfigIsCopied(t *testing.T) {
	s := newScope(t)
	s.create("more")
	s.put("items", "a", "{}")
	s.put("more", "b", "{}")
	p := suite.Project(t, logConfig, s.input("items"))
	p.Once(0)
	e2e.Contains(t, p.Read("out.jsonl"), s.Bucket+"."+s.name+".items")

	wider := fmt.Sprintf(logConfig, s.input("*"))
	p.Write("director.yaml", wider)
	p.Once(0)
	e2e.Check(t, holds(t, p, "out.jsonl", "copy a {}", "copy b {}")())

	p.Write("director.yaml", wider+`---
targets: {name: late, type: file, properties: {path: late.jsonl, envelope: true}}
routes: {name: late, inputs: bucket, targets: late}
`)
	for range 2 {
		p.Once(0)
		e2e.Check(t, holds(t, p, "out.jsonl", "copy a {}", "copy b {}")())
		e2e.Check(t, holds(t, p, "late.jsonl", "copy a {}", "copy b {}")())
	}
}

const searchConfig = `
inputs: {name: bucket, type: couchbase, properties: {%s}}
targets: {name: search, type: elasticsearch, properties: {urls: %q, %s}}
routes: {name: all, inputs: bucket, targets: search}
`

func TestADroppedCollectionLeavesTheIndex(t *testing.T) {
	s := newScope(t)
	s.put("items", "stays", "{}")
	p := suite.Project(t, searchConfig, s.input("*"), suite.Search(t).URL, "")
	index := indexed(t, s.Bucket+"."+s.name+".*", "")
	d := p.Start().AwaitReady()
	replace := func(key string) {
		e2e.Check(t, s.DropCollection(s.name, "later"))
		s.create("later")
		s.put("later", key, "{}", "both", `{"with":"`+key+`"}`)
	}
	s.create("later")
	s.put("later", "first", "{}", "both", "{}")
	d.Until(index.equals(map[string]string{"stays": "{}", "first": "{}", "both": "{}"}))
	replace("second")
	d.Until(index.equals(map[string]string{"stays": "{}", "second": "{}", "both": `{"with":"second"}`}))
	d.Stop()
	replace("third")
	p.Once(0)
	e2e.Check(t, index.equals(map[string]string{"stays": "{}", "third": "{}", "both": `{"with":"third"}`})())
}

func (s *scope) member(collections string, number, total int) string {
	return fmt.Sprintf("%s, group: {member_number: %d, total_members: %d}", s.input(collections), number, total)
}

func TestThreeMembersDeliverEveryKeyOnce(t *testing.T) {
	const count = 3000
	s, times := newScope(t), map[string]int{}
	for n := range count {
		s.put("items", fmt.Sprint("k", n), body(n))
	}
	for number := 1; number <= 3; number++ {
		p := suite.Project(t, logConfig, s.member("items", number, 3))
		p.Once(0)
		records := logged(t, p, "out.jsonl")
		if len(records) < count/4 {
			t.Errorf("member %d has only %d of %d documents", number, len(records), count)
		}
		for _, r := range records {
			times[r]++
		}
	}
	for n := range count {
		if got := times[fmt.Sprintf("copy k%d %s", n, body(n))]; got != 1 || len(times) != count {
			t.Fatalf("k%d came %d times, among %d records", n, got, len(times))
		}
	}
}

func TestAMemberDropsOnlyItsOwnShare(t *testing.T) {
	s := newScope(t)
	members := make([]*e2e.Project, 2)
	for i := range members {
		members[i] = suite.Project(t, searchConfig, s.member("items", i+1, 2), suite.Search(t).URL, "")
	}
	for _, generation := range []string{"old", "new"} {
		want := map[string]string{}
		for n := range 50 {
			want[fmt.Sprint(generation, n)] = "{}"
			s.put("items", fmt.Sprint(generation, n), "{}")
		}
		for _, p := range members {
			p.Once(0)
		}
		e2e.Check(t, indexed(t, s.Bucket+"."+s.name+".items", "").equals(want)())
		e2e.Check(t, s.DropCollection(s.name, "items"))
		s.create("items")
	}
}

func TestARejectedDocumentIsNotedInTheRejectionIndex(t *testing.T) {
	s := newScope(t)
	s.put("items", "good", `{"n":1}`, "bad", `{"n":"one"}`)
	p := suite.Project(t, searchConfig, s.input("items"), suite.Search(t).URL,
		fmt.Sprintf("index: %s, rejection_index: %[1]s-rejects, template: {mappings: {properties: {n: {type: long}}}}", s.name))
	p.Once(3)
	e2e.Check(t, indexed(t, s.name, "").equals(map[string]string{"good": `{"n":1}`})())
	entries := e2e.Must(indexed(t, s.name+"-rejects", "")())(t)
	e2e.Contains(t, entries["bad"], `"index":"`+s.name+`"`, `"action":"INDEX"`, "mapper_parsing_exception")
	if letters := p.Letters(); len(entries) != 1 || len(letters) != 1 {
		t.Errorf("one document was rejected, but the entries are %v and the letters %v", entries, letters)
	}

	e2e.Check(t, suite.Search(t).Do(t.Context(), http.MethodPost, "/"+s.name+"-rejects/_close", "", nil))
	s.put("items", "worse", `{"n":"two"}`)
	e2e.Contains(t, p.Once(3).Stderr, "rejection_index cannot be written")
}

func TestExpirationsAreDeletesAndDamageIsADeadLetter(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, couchtest.Options{Nodes: 1, VBuckets: 1, Ephemeral: true})
	cluster.Set("session", "{}")
	p := suite.Project(t, logConfig, cluster.Access().Properties())
	p.Once(0)
	cluster.Expire("session")
	cluster.SetGarbled("damaged")
	cluster.Set("next", "{}")
	p.Once(3)
	e2e.Check(t, holds(t, p, "out.jsonl", "copy session {}", "delete session", "insert next {}")())
	if letters := p.Letters(); len(letters) != 1 || !strings.Contains(letters[0].Reason, "cannot be decompressed") {
		t.Errorf("the dead letters are %+v", letters)
	}
}
