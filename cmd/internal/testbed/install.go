// Package testbed gets and runs real servers on loopback, for the tests, the
// demo and the benchmark.
//
// [SharedMongo] and [SharedSearch] give a server for ordinary use, which is the
// one named by DIRECTOR_MONGODB_URI or DIRECTOR_SEARCH_URL when that is set.
// [StartMongo] and [StartSearch] always start a private one, which the caller
// may kill and restart. A context bounds only the call that takes it: a server
// runs until it is closed or, on Linux, until this process dies.
//
// Servers are installed from conda-forge into the user's cache folder on first
// use. DIRECTOR_MONGODB_VERSION and DIRECTOR_OPENSEARCH_VERSION choose other
// versions than the defaults.
package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// installedMark is written last, so an interrupted install is done again.
const installedMark = ".installed"

// install returns the folder that holds a conda-forge package, installing it
// first if need be. Pins choose among the versions of what it depends on.
func install(ctx context.Context, name, version string, pins ...string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "director", name+"-"+version)
	unlock, err := lockFile(ctx, dir+".lock")
	if err != nil {
		return "", fmt.Errorf("lock %s: %w", dir, err)
	}
	defer unlock()

	mark := filepath.Join(dir, installedMark)
	if _, err := os.Stat(mark); err == nil {
		return dir, nil
	}
	installer, err := findInstaller()
	if err != nil {
		return "", fmt.Errorf("install %s %s: %w", name, version, err)
	}
	// Conda writes the folder's path into its files, so the install cannot be
	// made elsewhere and renamed into place.
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	fmt.Fprintf(os.Stderr, "installing %s %s from conda-forge into %s\n", name, version, dir)
	create := exec.Command(installer, "create", "--yes", "--quiet", "--prefix", dir,
		"--override-channels", "--channel", "conda-forge", name+"="+version)
	create.Args = append(create.Args, pins...)
	if err := run(ctx, create); err != nil {
		return "", fmt.Errorf("install %s %s: %w", name, version, err)
	}
	return dir, os.WriteFile(mark, nil, 0o644)
}

// Python returns the path of an interpreter that has gRPC and its code generator.
func Python(ctx context.Context) (string, error) {
	dir, err := install(ctx, "grpcio-tools", "1.78.1")
	return filepath.Join(dir, "bin", "python3"), err
}

func findInstaller() (string, error) {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("none of micromamba, mamba and conda is on PATH; install one " +
		"(https://mamba.readthedocs.io), or name running servers in " + MongoURIEnv + " and " + SearchURLEnv)
}

// lockFile excludes other goroutines and processes until unlock is called or
// this process dies.
func lockFile(ctx context.Context, path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, err
	}
	err = Until(ctx, func(context.Context) error {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err != nil && !errors.Is(err, syscall.EWOULDBLOCK) {
			return permanentError{err}
		}
		return err
	})
	if err != nil {
		file.Close()
		return nil, err
	}
	return func() { file.Close() }, nil
}
