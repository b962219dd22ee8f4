package mongoconn

import (
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/mongo/address"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/description"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"
)

// ExplainAbsence adds the likely remedy to an error that says that no server could be used, and returns any other as it is.
func (c *Connection) ExplainAbsence(err error) error {
	selection, ok := errors.AsType[topology.ServerSelectionError](err)
	if !ok {
		return err
	}
	servers := selection.Desc.Servers
	isNamed := func(s description.Server) bool {
		return slices.ContainsFunc(c.hosts, func(host string) bool { return address.Address(host).String() == s.Addr.String() })
	}
	remedy := "check uri, and that the server is up"
	switch {
	case CertificateRefused(err):
		remedy = "set tls.ca_name to the server's CA"
	case slices.ContainsFunc(servers, func(s description.Server) bool { return s.Kind == description.ServerKindRSGhost }):
		remedy = "the server is no member of a replica set yet, so run rs.initiate() on it"
	case selection.Desc.SetName != "" && !slices.ContainsFunc(servers, isNamed):
		remedy = "the replica set calls its members by other names than uri does; if those cannot be reached from here, as in a container, add directConnection=true"
	}
	return fmt.Errorf("%w; %s", err, remedy)
}
