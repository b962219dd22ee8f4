package main

import (
	"syscall"
	"time"
)

// sameMemory allows for the garbage collector's timing between two peaks that
// ought to be equal.
const sameMemory = 1.25

// workloads sizes each comparison so that Monstache runs for ten seconds or
// more, of which its last flush is then a small part.
func workloads() []workload {
	return append([]workload{
		{
			name: "copy-small", title: "first copy, 0.1 kB documents",
			floors:  []floor{{rate, 5}},
			prepare: besideMonstache(mirror{data: dataset{shape: small, count: 1_000_000}}),
		},
		{
			name: "copy-medium", title: "first copy, 0.85 kB documents",
			floors:  []floor{{rate, 5}, {cpu, 1.0 / 6}, {memory, 1.0 / 2}},
			prepare: besideMonstache(mirror{data: dataset{shape: medium, count: 300_000}}),
		},
		{
			name: "backlog-inserts", title: "backlog of inserts, 0.85 kB documents",
			floors:  []floor{{rate, 3}},
			prepare: besideMonstache(mirror{data: dataset{shape: medium, count: 300_000}, backlog: true}),
		},
		{
			name: "backlog-updates", title: "backlog of updates, one to each 0.85 kB document",
			floors:  []floor{{rate, 5}},
			prepare: besideMonstache(mirror{data: dataset{shape: medium, count: 150_000, history: updated}, backlog: true}),
		},
		{
			name: "copy-large", title: "first copy, 12 kB documents",
			floors:  []floor{{rate, 3.5}},
			prepare: besideMonstache(mirror{data: dataset{shape: large, count: 50_000}}),
		},
		{
			name: "copy-reshaped", title: "first copy through five reshaping steps, Monstache's in JavaScript",
			floors:  []floor{{rate, 5}},
			prepare: besideMonstache(mirror{data: dataset{shape: medium, count: 200_000}, reshape: true}),
		},
		{
			name: "copy-scripted", title: "first copy through the same JavaScript in both tools",
			floors:  []floor{{rate, 2}},
			prepare: besideMonstache(mirror{data: dataset{shape: medium, count: 200_000}, reshape: true, scripted: true}),
		},
		{
			name: "join-copy", title: "first copy with each product's brand embedded, Monstache's by findId",
			floors:  []floor{{rate, 5}},
			prepare: catalogue{products: 100_000}.prepare,
		},
		{
			name: "join-rename", title: "renaming a brand that has 50,000 products, Monstache's by relate",
			floors:  []floor{{rate, 5}},
			prepare: catalogue{products: 100_000, rename: true}.prepare,
		},
		{
			name: "lag", title: "from insert to sink, at 2,000 inserts a second",
			floors:  []floor{{lag, 1.0 / 3}},
			prepare: steadyInserts{perSecond: 2000, count: 10_000}.prepare,
		},
		{
			name: "opensearch", title: "first copy into a real OpenSearch",
			floors:  []floor{{rate, 1.3}},
			prepare: searchCopy{data: dataset{shape: medium, count: 100_000}}.prepare,
			warmUp:  true,
		},
		{
			name: "verify", title: "finding 30 differences in a real OpenSearch under live writes, beside the first copy",
			floors:  []floor{{rate, 1}},
			prepare: drift{searchCopy{data: dataset{shape: medium, count: 1_000_000}}}.prepare,
		},
		{
			name: "file-set", title: "file to file with one set, beside no pipeline",
			floors:  []floor{{rate, 1.0 / 2}},
			prepare: fileCopy{lines: 500_000}.prepare,
		},
		{
			name: "mongodb-load", title: "JSON lines into MongoDB, beside the lower of twice a plain loop and 90% of pre-encoded BSON",
			floors:  []floor{{rate, 1}},
			prepare: load{lines: 400_000}.besideLoops,
		},
		{
			name: "mongodb-spread", title: "JSON lines into 500 collections, beside one",
			floors:  []floor{{rate, 1.0 / 2}},
			prepare: load{lines: 400_000}.spread,
		},
		{
			name: "oss-large", title: "four large gzipped objects from OSS, beside a plain loop",
			floors:  []floor{{rate, 2}},
			prepare: bucket{objects: 4, lines: 10_000, repeat: 6, gzipped: true}.besidePlainLoop,
		},
		{
			name: "oss-small", title: "10,000 small gzipped objects behind 20 ms of latency, beside a plain loop",
			floors:  []floor{{rate, 2}},
			prepare: bucket{objects: 10_000, lines: 10, repeat: 1, gzipped: true, latency: 20 * time.Millisecond}.besidePlainLoop,
		},
		{
			name: "oss-memory", title: "peak memory for an object of ten times the size",
			floors:  []floor{{memory, sameMemory}},
			prepare: bucket{objects: 1, lines: 10_000, repeat: 240}.besideATenth,
		},
		{
			name: "couchbase-backfill", title: "backfill of 1,024 vbuckets, beside a gocbcore consumer that discards everything",
			floors:  []floor{{rate, 0.4}},
			prepare: backfill{count: 400_000}.besideBareConsumer,
		},
		{
			name: "couchbase-peer", title: "the same backfill, beside Trendyol/go-dcp-elasticsearch",
			floors:  []floor{{rate, 2}},
			prepare: backfill{count: 400_000}.besideTrendyol,
		},
		{
			name: "couchbase-stall", title: "peak memory of a backfill through an outage of the sink",
			floors:  []floor{{memory, sameMemory}},
			prepare: backfill{count: 400_000}.throughOutage,
		},
		{
			name: "couchbase-idle", title: "1,024 idle vbuckets, which must cost under 1% of a core",
			prepare: backfill{count: 10_000}.thenIdle,
		},
		{
			name: "addresses", title: "first copy with remembered addresses, beside a plain mirror",
			floors: []floor{{rate, 2.0 / 3}},
			prepare: besideItself(
				variant{"remembered", mirror{data: dataset{shape: medium, count: 300_000}, byRegion: true}},
				variant{"plain", mirror{data: dataset{shape: medium, count: 300_000}}},
			),
		},
		{
			name: "watched", title: "first copy while it is scraped and a console polls each second, beside one that listens nowhere",
			floors:  []floor{{rate, 0.97}},
			prepare: watched(mirror{data: dataset{shape: medium, count: 1_000_000}}),
		},
		{
			name: "cluster-store", title: "first copy with the state in MongoDB, beside a folder",
			floors:  []floor{{rate, 0.9}},
			prepare: onBothStores(mirror{data: dataset{shape: medium, count: 1_000_000}}),
		},
		{
			name: "cluster-kill", title: "from a SIGKILL of the member that has the work until flow resumes",
			floors:  []floor{{pause, 10_000}},
			prepare: failover{syscall.SIGKILL}.prepare,
		},
		{
			name: "cluster-term", title: "from a SIGTERM of the member that has the work until flow resumes",
			floors:  []floor{{pause, 1000}},
			prepare: failover{syscall.SIGTERM}.prepare,
		},
		{
			name: "cluster-shards", title: "backlog of inserts in 4 shards: the CPU of each member, beside a lone director's",
			floors:  []floor{{cpu, 0.35}},
			prepare: sharing{count: 800_000, members: 4}.prepare,
		},
		{
			name: "memory-outage", title: "peak memory through an outage of the sink",
			floors: []floor{{memory, sameMemory}},
			prepare: besideItself(
				variant{"outage", mirror{data: dataset{shape: medium, count: 300_000}, outage: 30 * time.Second}},
				variant{"no outage", mirror{data: dataset{shape: medium, count: 300_000}}},
			),
		},
		{
			name: "memory-size", title: "peak memory for ten times the documents",
			floors: []floor{{memory, sameMemory}},
			prepare: besideItself(
				variant{"many", mirror{data: dataset{shape: medium, count: 2_000_000}}},
				variant{"few", mirror{data: dataset{shape: medium, count: 200_000}}},
			),
		},
		{
			name: "memory-queue", title: "peak memory for ten times the queued records",
			floors:  []floor{{memory, sameMemory}},
			prepare: queueFill{many: 5_000_000, few: 500_000}.prepare,
		},
		{
			name: "memory-addresses", title: "peak memory for ten times the remembered addresses",
			floors: []floor{{memory, sameMemory}},
			prepare: besideItself(
				variant{"many", mirror{data: dataset{shape: small, count: 5_000_000}, byRegion: true}},
				variant{"few", mirror{data: dataset{shape: small, count: 500_000}, byRegion: true}},
			),
		},
	}, surveys()...)
}
