package main

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

//go:embed starter.yaml
var starter []byte

func initCommand() *cobra.Command {
	return withPath(&cobra.Command{Use: "init", Short: "Write a commented config to start from"}, 0, func(cmd *cobra.Command, _ []string, path string) error {
		if ext := filepath.Ext(path); ext != ".yaml" && ext != ".yml" {
			path = filepath.Join(path, "director.yaml")
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s is there already; name another file", path)
		} else if err != nil {
			return err
		}
		_, err = f.Write(starter)
		if err = errors.Join(err, f.Close()); err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "wrote %[1]s; edit it, then run: director check %[1]s && director run %[1]s\n", path)
		}
		return err
	})
}
