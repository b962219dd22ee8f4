package item

// Step says where a step stands in the config.
type Step struct {
	Pipeline  string `json:"pipeline"`
	Position  string `json:"position"`
	Processor string `json:"processor"`
	Tag       string `json:"tag,omitempty"`
	// First and Last mark the ends of a pipeline. A nested step, such as one of on_failure, is neither.
	First, Last, Nested bool `json:"-"`
}

// Watcher is shown each step at work, and must change nothing. The calls nest as the steps do.
type Watcher interface {
	Before(s Step, it *Item)
	After(s Step, results []*Item, err error)
}

// Watcher returns that of the workspace, which is nil unless someone is looking.
func (it *Item) Watcher() Watcher { return it.workspace.Watcher }
