package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/datastream-director/datastream/director/admin"
	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/state"
)

func consoleCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "console", Short: "Open the running director's web console"}
	printOnly := cmd.Flags().Bool("no-open", false, "print the link, and open no browser")
	return withDirector(cmd, func(cmd *cobra.Command, path string, client *admin.Client) error {
		status, err := client.Status()
		if err != nil {
			return err
		}
		address := consoleAddress(status)
		if address == "" {
			return errors.New("the director listens nowhere, so it has no console; start it with --listen 127.0.0.1:9750")
		}
		cfg, problems := config.LoadSettings(path)
		token := string(cfg.Token)
		if token == "" {
			if token, err = admin.ReadToken(state.Folder(cmd.Flag("state").Value.String())); err != nil {
				return errors.Join(problems.Err(), fmt.Errorf("find the token: %w; if director.token is set, name the config that has it", err))
			}
		}
		link := "http://" + address + "/#ticket=" + admin.NewTicket(token)
		fmt.Fprintln(cmd.OutOrStdout(), link)
		fmt.Fprintf(cmd.ErrOrStderr(), "The link signs in one browser tab, within %.0f minutes.\n", admin.TicketLife.Minutes())
		if !*printOnly {
			openBrowser(link)
		}
		return nil
	})
}

// consoleAddress returns where a browser on this machine finds the console, or nothing. In a cluster it prefers a
// member on this machine.
func consoleAddress(status monitor.Status) string {
	here, elsewhere := reachable(status.Listen, "127.0.0.1"), ""
	if status.Cluster != nil {
		self, _ := os.Hostname()
		for _, m := range status.Cluster.Members {
			if m.Host == self {
				here = cmp.Or(here, reachable(m.Listen, "127.0.0.1"))
			} else {
				elsewhere = cmp.Or(elsewhere, reachable(m.Listen, m.Host))
			}
		}
	}
	return cmp.Or(here, elsewhere)
}

// reachable puts a host in place of an address that means any.
func reachable(listen, host string) string {
	name, port, err := net.SplitHostPort(listen)
	if err != nil {
		return ""
	}
	if name == "" || net.ParseIP(name).IsUnspecified() {
		name = host
	}
	return net.JoinHostPort(name, port)
}

// openBrowser does nothing where there is no desktop, since the link has been printed.
func openBrowser(link string) {
	opener := "open"
	if runtime.GOOS != "darwin" {
		if opener = "xdg-open"; os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY")+os.Getenv("BROWSER") == "" {
			return
		}
	}
	_ = exec.Command(opener, link).Start()
}
