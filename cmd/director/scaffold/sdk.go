package scaffold

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

const sdkModule = "github.com/datastream-director/datastream"

// SDK says where a new module gets the SDK: from a checkout of director, or else as a published version.
type SDK struct{ Checkout, Version string }

// SDKAt returns the SDK in a checkout.
func SDKAt(path string) (SDK, error) {
	dir, err := filepath.Abs(path)
	if err == nil && !isCheckout(dir) {
		err = fmt.Errorf("%s is not a checkout of director; name the folder whose go.mod declares %s", path, sdkModule)
	}
	return SDK{Checkout: dir}, err
}

// A build from a checkout has no version, or one that ends in a commit's time and hash, or in +dirty.
var (
	taggedVersion = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)
	pseudoVersion = regexp.MustCompile(`\d{14}-[0-9a-f]{12}$`)
)

// FindSDK returns the SDK that matches a binary of some version: a release's own, or else the first checkout
// that holds one of the places.
func FindSDK(version string, places []string) (SDK, error) {
	if taggedVersion.MatchString(version) && !pseudoVersion.MatchString(version) {
		return SDK{Version: version}, nil
	}
	for _, dir := range places {
		for ; filepath.IsAbs(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if isCheckout(dir) {
				return SDK{Checkout: dir}, nil
			}
		}
	}
	if pseudoVersion.MatchString(version) { // as after go install of a commit
		return SDK{Version: version}, nil
	}
	return SDK{}, errors.New("this director is no release, and the checkout that it was built from is not in sight; name one with --sdk PATH")
}

// Places returns where this binary's checkout may be: around its source, itself, or the working folder.
func Places() []string {
	_, source, _, _ := runtime.Caller(0)
	binary, _ := os.Executable()
	working, _ := os.Getwd()
	// The module cache marks its folders with @version. They may be cleared, so no module should point at them.
	return slices.DeleteFunc([]string{source, binary, working}, func(place string) bool { return strings.Contains(place, "/datastream@v") })
}

func isCheckout(dir string) bool {
	data, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
	return slices.ContainsFunc(strings.Split(string(data), "\n"), func(line string) bool { return strings.TrimSpace(line) == "module "+sdkModule })
}

// writeModule writes go.mod and go.sum.
func (s SDK) writeModule(ctx context.Context, dir, module string) error {
	if s.Checkout != "" {
		return s.writeFromCheckout(ctx, dir, module)
	}
	// Without a go line, tidying would fetch the whole unpruned module graph. It raises the line to what the SDK needs.
	text := fmt.Sprintf("module %s\n\ngo 1.21\n\nrequire %s %s\n", module, sdkModule, s.Version)
	if err := os.WriteFile(filepath.Join(dir, "go.mod"), []byte(text), 0o644); err != nil {
		return err
	}
	if _, err := runGo(ctx, dir, "mod", "tidy"); err != nil {
		return fmt.Errorf("the SDK %s cannot be fetched (%w); check GOPROXY, or name a checkout of director with --sdk PATH", s.Version, err)
	}
	return nil
}

// writeFromCheckout takes over the versions and sums of just the modules that the SDK imports. Unlike tidying,
// that needs no download which building director has not made already.
func (s SDK) writeFromCheckout(ctx context.Context, dir, module string) error {
	const format = `{{with .Module}}{{if .Main}}go {{.GoVersion}}{{else}}{{.Path}} {{.Version}}{{end}}{{end}}`
	listed, err := runGo(ctx, s.Checkout, "list", "-deps", "-f", format, "./plugins/sdk", "./plugins/plugintest")
	if err != nil {
		return fmt.Errorf("the SDK in %s cannot be read (%w); make sure that director builds there", s.Checkout, err)
	}
	allSums, err := os.ReadFile(filepath.Join(s.Checkout, "go.sum"))
	if err != nil {
		return err
	}
	var language string
	var requirements, sums strings.Builder
	for _, line := range slices.Compact(slices.Sorted(strings.SplitSeq(listed, "\n"))) {
		if strings.HasPrefix(line, "go ") {
			language = line
			continue
		}
		fmt.Fprintf(&requirements, "\t%s // indirect\n", line)
		for sum := range strings.Lines(string(allSums)) {
			if strings.HasPrefix(sum, line+" ") || strings.HasPrefix(sum, line+"/go.mod ") {
				sums.WriteString(sum)
			}
		}
	}
	text := fmt.Sprintf("module %s\n\n%s\n\nrequire %s v0.0.0\n\nrequire (\n%s)\n\nreplace %[3]s => %[5]q\n",
		module, language, sdkModule, &requirements, s.Checkout)
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "go.mod"), []byte(text), 0o644),
		os.WriteFile(filepath.Join(dir, "go.sum"), []byte(sums.String()), 0o644),
	)
}

func runGo(ctx context.Context, dir string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(cmd.Environ(), "GOWORK=off")
	output, err := cmd.Output()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", errors.New("go is not on PATH, so install Go first")
	case err != nil:
		complaints := strings.Split(stderr.String(), "\ngo: ") // it repeats one cause for each package
		return "", fmt.Errorf("go %s: %w: %s", args[0], err, strings.TrimSpace(complaints[len(complaints)-1]))
	}
	return strings.TrimSpace(string(output)), nil
}
