package main

import (
	"os"
	"runtime"

	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/inputs/couchbase"
	fileinput "github.com/datastream-director/datastream/inputs/file"
	mongoinput "github.com/datastream-director/datastream/inputs/mongodb"
	ossinput "github.com/datastream-director/datastream/inputs/oss"
	"github.com/datastream-director/datastream/inputs/stats"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/targets/elasticsearch"
	filetarget "github.com/datastream-director/datastream/targets/file"
	mongotarget "github.com/datastream-director/datastream/targets/mongodb"
)

func builtInPlugins() []sdk.Plugin {
	return []sdk.Plugin{
		mongoinput.Plugin(), couchbase.Plugin(), ossinput.Plugin(), fileinput.Plugin(), stats.Plugin(),
		elasticsearch.Plugin(), mongotarget.Plugin(), filetarget.Plugin(),
	}
}

// builtInCatalog runs each built-in plugin as this binary again.
func builtInCatalog() host.Catalog {
	self := "/proc/self/exe" // which stays this very release while an upgrade replaces the file
	if runtime.GOOS != "linux" {
		self, _ = os.Executable()
	}
	var catalog host.Catalog
	for _, p := range builtInPlugins() {
		exe := host.Executable{Path: self, Title: "director", Args: []string{"plugin", "serve", p.Kind, p.Type}, Inherits: "AWS_"}
		catalog = append(catalog, host.Entry{Kind: p.Kind, Type: p.Type, Executable: exe, BuiltIn: true})
	}
	return catalog
}
