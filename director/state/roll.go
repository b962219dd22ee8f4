package state

import "time"

// Roll is who belongs to a cluster, and who holds what.
type Roll struct {
	Members []Member  `json:"members"`
	Units   []Holding `json:"units"`
	// Notes are for whoever runs the cluster.
	Notes []string `json:"notes,omitempty"`
}

// Member is a director in a cluster.
type Member struct {
	ID      string `json:"id"`
	Host    string `json:"host"`
	Listen  string `json:"listen"`
	Version string `json:"version"`
	// Config is a digest of the config that it has, and Since is when it took that on, by the store's clock.
	Config string    `json:"config"`
	Since  time.Time `json:"since"`
	// Standby says that it takes no work, because most members would route records otherwise.
	Standby bool `json:"standby"`
}

// Holding names the member that runs a unit of work, or none.
type Holding struct {
	Unit   string `json:"unit"`
	Member string `json:"member"`
}
