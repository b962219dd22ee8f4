package testbed

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Where the conda package keeps the server and its Java.
const serverDir, javaDir = "libexec/opensearch", "lib/jvm"

// newSearchNode lays out in dir a node of the OpenSearch installed at home.
func newSearchNode(home, dir string, opts SearchOptions) (*node, error) {
	// The package leaves out this empty folder, and the server insists on it.
	if err := os.MkdirAll(filepath.Join(home, serverDir, "plugins"), 0o755); err != nil {
		return nil, err
	}
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	work := filepath.Join(dir, "work")
	if err := writeSearchConfig(home, work, addr, opts); err != nil {
		return nil, err
	}
	var account *syscall.Credential
	if os.Geteuid() == 0 {
		// OpenSearch refuses to run as root, and other users can rarely enter
		// root's home, so it runs from links to the install.
		linked := filepath.Join(dir, "install")
		if account, err = giveToNobody(work); err != nil {
			return nil, err
		}
		if err := errors.Join(publishTree(home, linked), os.Chmod(dir, 0o755)); err != nil {
			return nil, err
		}
		home = linked
	}
	return &node{addr: addr, command: func() *exec.Cmd {
		cmd := exec.Command(filepath.Join(home, serverDir, "bin", "opensearch"))
		cmd.Dir = work
		cmd.Env = []string{
			"PATH=" + os.Getenv("PATH"),
			"OPENSEARCH_JAVA_HOME=" + filepath.Join(home, javaDir),
			"OPENSEARCH_PATH_CONF=" + filepath.Join(work, "config"),
			"OPENSEARCH_TMPDIR=" + work,
		}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: account}
		return cmd
	}}, nil
}

func writeSearchConfig(home, work, addr string, opts SearchOptions) error {
	config := filepath.Join(work, "config")
	if err := os.CopyFS(config, os.DirFS(filepath.Join(home, serverDir, "config"))); err != nil {
		return err
	}
	stock, err := os.ReadFile(filepath.Join(config, "jvm.options"))
	if err != nil {
		return err
	}
	// Some stock options write into the install. Of the rest, later ones win.
	jvm := slices.DeleteFunc(strings.Split(string(stock), "\n"), func(line string) bool {
		return strings.Contains(line, "logs/") || strings.Contains(line, "HeapDump")
	})
	if opts.FullSpeed {
		jvm = append(jvm, "-Xms2g", "-Xmx2g")
	} else {
		jvm = append(jvm, "-Xms512m", "-Xmx512m", "-XX:TieredStopAtLevel=1")
	}

	host, port, _ := net.SplitHostPort(addr)
	settings := append([]string{
		"discovery.type: single-node",
		"network.host: " + host,
		"http.port: " + port,
		"transport.port: 0",
		"path.data: " + strconv.Quote(filepath.Join(work, "data")),
		"path.logs: " + strconv.Quote(filepath.Join(work, "logs")),
		"cluster.routing.allocation.disk.threshold_enabled: false",
	}, opts.Settings...)

	return errors.Join(
		os.WriteFile(filepath.Join(config, "jvm.options"), []byte(strings.Join(jvm, "\n")), 0o644),
		os.WriteFile(filepath.Join(config, "opensearch.yml"), []byte(strings.Join(settings, "\n")), 0o644),
	)
}

// giveToNobody makes the user nobody the owner of a tree, and returns that user.
func giveToNobody(root string) (*syscall.Credential, error) {
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, fmt.Errorf("OpenSearch cannot run as root: %w", err)
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return nil, err
	}
	err = filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, uid, gid)
	})
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, err
}

// publishTree makes dst a twin of src that every user can read, and leaves the
// permissions of src alone.
func publishTree(src, dst string) error {
	return filepath.WalkDir(src, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		twin := filepath.Join(dst, strings.TrimPrefix(path, src))
		switch entry.Type() {
		case fs.ModeDir:
			return errors.Join(os.Mkdir(twin, 0o755), os.Chmod(twin, 0o755))
		case fs.ModeSymlink:
			target, err := os.Readlink(path)
			if err != nil {
				return err
			}
			return os.Symlink(target, twin)
		default:
			return publishFile(path, twin)
		}
	})
}

// publishFile links, or copies a file that is private or on another device.
func publishFile(src, dst string) error {
	info, err := os.Stat(src)
	if err != nil {
		return err
	}
	if info.Mode()&0o004 != 0 && os.Link(src, dst) == nil {
		return nil
	}
	from, err := os.Open(src)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.Create(dst)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Chmod(0o755), to.Close())
}
