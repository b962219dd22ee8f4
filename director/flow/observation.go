package flow

// observation is what a router notes of its work, beside doing it.
type observation struct {
	routeCounts
}

// beginPass forgets an earlier pass over the same batch.
func (r *router) beginPass() { r.routeCounts.reset(nil) }

// report makes known what the last pass over a batch has done, if the batch is part of a flow.
func (r *router) report() {
	if f := r.batch.flight; f != nil {
		r.routeCounts.reset(&f.shared.meters)
	}
}
