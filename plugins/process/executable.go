package process

import (
	"crypto/sha256"
	"encoding/hex"
	"os"

	"github.com/hashicorp/go-plugin"
)

// Executable says how to start a plugin.
type Executable struct {
	Path string
	// Title, if set, stands for Path in lists of processes.
	Title string
	Args  []string
	// Inherits, if set, starts the names of further environment variables that the plugin gets.
	Inherits string
	// SHA256 is the checksum, in hex, that the file must have at each start. It may be empty.
	SHA256 string
	// Stdout, if set, is what the plugin gets in place of this process's standard output.
	Stdout *os.File `json:"-"`
}

func (e Executable) secureConfig() *plugin.SecureConfig {
	if e.SHA256 == "" {
		return nil
	}
	sum, _ := hex.DecodeString(e.SHA256) // what is not hex matches no file
	return &plugin.SecureConfig{Checksum: sum, Hash: sha256.New()}
}
