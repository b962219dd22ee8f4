package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"text/template"
)

//go:embed configs
var configs embed.FS

// A job tells a tool what to mirror. It fills the templates in configs/, where
// all else is left at the tool's defaults.
type job struct {
	MongoURI  string
	Namespace string
	SearchURL string
	Since     clusterTime // if set, follow from here and copy nothing
	Reshape   bool        // through the five reshaping steps
	Scripted  bool        // director too reshapes in JavaScript
	ByRegion  bool        // into an index per region, so that director remembers addresses
	Brands    string      // if set, the collection whose documents are embedded by brand_id
	Shards    int         // if set, director splits its input
	BulkSize  int         // if set, Monstache sends as soon as it has this many documents
}

// Database returns that of the data sets.
func (job) Database() string { return database }

// Script returns the five reshaping steps in JavaScript.
func (job) Script() (string, error) {
	script, err := configs.ReadFile("configs/reshape.js")
	return string(script), err
}

// A tool is a program that mirrors MongoDB into a search server.
type tool struct {
	name    string
	absent  bool
	command func(context.Context, *lab, job) (*exec.Cmd, error)
}

// A race has a tool do some work once.
type race func(context.Context, *lab, tool) (result, error)

func (t tool) enter(run race) contender {
	return contender{name: t.name, absent: t.absent, run: func(ctx context.Context, l *lab) (result, error) {
		return run(ctx, l, t)
	}}
}

func director(l *lab, name string) tool {
	return tool{name: name, absent: l.director == "", command: func(_ context.Context, l *lab, j job) (*exec.Cmd, error) {
		return directorCommand(l, "director.yaml", j)
	}}
}

// directorCommand runs director with a new config and no state.
func directorCommand(l *lab, config string, values any, flags ...string) (*exec.Cmd, error) {
	dir, err := writeConfig(l, config, values)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(l.director, append([]string{"run", config, "--state", "state", "--listen", "off"}, flags...)...)
	cmd.Dir = dir
	return cmd, nil
}

func monstache(l *lab) tool {
	return tool{name: "Monstache", absent: l.monstache == "", command: monstacheCommand}
}

func tunedMonstache(l *lab, bulkSize int) tool {
	return tool{name: fmt.Sprintf("Monstache, bulks of %d", bulkSize), absent: l.monstache == "", command: func(ctx context.Context, l *lab, j job) (*exec.Cmd, error) {
		j.BulkSize = bulkSize
		return monstacheCommand(ctx, l, j)
	}}
}

// monstacheCommand runs Monstache with a new config and no state.
func monstacheCommand(ctx context.Context, l *lab, j job) (*exec.Cmd, error) {
	const config, stateDatabase = "monstache.toml", database + "_monstache"
	if err := l.mongo.Client.Database(stateDatabase).Drop(ctx); err != nil {
		return nil, err
	}
	dir, err := writeConfig(l, config, j)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(l.monstache, "-f", config, "-config-database-name", stateDatabase)
	cmd.Dir = dir
	return cmd, nil
}

// writeConfig fills the named template into a new folder, which it returns.
func writeConfig(l *lab, name string, values any) (string, error) {
	config, err := template.ParseFS(configs, "configs/"+name+".tmpl")
	if err != nil {
		return "", err
	}
	dir, err := l.tempDir()
	if err != nil {
		return "", err
	}
	file, err := os.Create(filepath.Join(dir, name))
	if err != nil {
		return "", err
	}
	return dir, errors.Join(config.Execute(file, values), file.Close())
}
