// Bench measures director at the destination, beside Monstache when a binary
// is named, and exits 1 when a floor is missed. It reads /proc, so it needs Linux.
//
// The contenders of a workload take turns, and the report gives the median and
// the range of their runs. A run is timed from the start of the process to the
// arrival of the last distinct document. CPU and memory are summed over all of
// a tool's processes.
//
// Loading the data takes a good part of the time. To load it only once, leave
// "bench -serve" running and export the variable that it prints.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

type settings struct {
	director  string
	monstache string
	trendyol  string
	only      string
	rows      string
	runs      int
	scale     float64
	verbose   bool
	serve     bool
}

func main() {
	var s settings
	flag.StringVar(&s.director, "director", "", "the director `binary`, or none (default: build it)")
	flag.StringVar(&s.monstache, "monstache", "", "a Monstache `binary` to compare with")
	flag.StringVar(&s.trendyol, "trendyol", "", "a go-dcp-elasticsearch `binary` to compare with, which has the default mapper and reads config.yml")
	flag.StringVar(&s.only, "only", "*", "the `workloads` to run, as names or globs with commas between")
	flag.StringVar(&s.rows, "rows", "", "run only the contenders whose names hold this `text`")
	flag.IntVar(&s.runs, "runs", 3, "runs of each contender; surveys and workloads that judge only memory take one")
	flag.Float64Var(&s.scale, "scale", 1, "multiplies counts and durations; the floors are meant for 1")
	flag.BoolVar(&s.verbose, "v", false, "show the tools' logs")
	flag.BoolVar(&s.serve, "serve", false, "only run a MongoDB that keeps the data for other invocations")
	flag.Usage = usage
	flag.Parse()
	if flag.NArg() > 0 || s.runs < 1 || s.scale <= 0 {
		usage()
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, s)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func usage() {
	fmt.Fprintln(os.Stderr, "Usage: bench [flags]")
	flag.PrintDefaults()
	fmt.Fprintln(os.Stderr, "\nWorkloads:")
	for _, w := range workloads() {
		fmt.Fprintf(os.Stderr, "  %-20s%s\n", w.name, w.title)
	}
}

func run(ctx context.Context, s settings) error {
	if s.serve {
		return serve(ctx)
	}
	chosen, err := choose(workloads(), s.only)
	if err != nil {
		return err
	}
	l, err := openLab(ctx, s)
	if err != nil {
		return err
	}
	defer l.close()

	var failed []string
	for _, w := range chosen {
		fmt.Printf("\n%s: %s\n", w.name, w.title)
		standings, err := w.measure(ctx, l)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			fmt.Printf("  FAILED: %v\n", err)
		}
		if err != nil || !report(os.Stdout, w, standings) {
			failed = append(failed, w.name)
		}
	}
	if len(failed) > 0 {
		return errors.New("failed or missed a floor: " + strings.Join(failed, ", "))
	}
	return nil
}

// choose returns the workloads that match any of the patterns, in their usual order.
func choose(all []workload, patterns string) ([]workload, error) {
	chosen := map[string]bool{}
	for pattern := range strings.SplitSeq(patterns, ",") {
		found := false
		for _, w := range all {
			if matches, _ := path.Match(pattern, w.name); matches {
				chosen[w.name], found = true, true
			}
		}
		if !found {
			return nil, fmt.Errorf("no workload matches %q; -h lists them", pattern)
		}
	}
	return slices.DeleteFunc(all, func(w workload) bool { return !chosen[w.name] }), nil
}

func serve(ctx context.Context) error {
	mongo, err := testbed.StartMongo(ctx, testbed.MongoOptions{})
	if err != nil {
		return err
	}
	fmt.Printf("export %s='%s'\n", testbed.MongoURIEnv, mongo.URI)
	fmt.Fprintln(os.Stderr, "MongoDB is running. Ctrl-C stops it and removes its data.")
	<-ctx.Done()
	return mongo.Close()
}
