// Package flow moves records from inputs to targets, and stores a position only when all before it has arrived.
//
// This package is the [Engine]: it starts and stops what a config names (apply.go), and serves the commands, each in
// a file of its own. The work is done by the packages below it. A record passes through four, best read in this order:
//
//	read      receives an input's records, and cuts them into batches
//	route     takes each through pipelines and templates, to a shipment for each target
//	dispatch  stores what must last before they are written
//	deliver   writes them in lanes, and then stores their positions
//
// These keep what those four need from one record to the next:
//
//	address     where each document was written, and whose each container is
//	copies      which targets await a copy, or the pruning that follows one
//	deadletter  the records that could not be delivered
//	lookup      the documents that pipelines join
//	joins       which documents to send again when a joined one changes
//
// Beside the flow work verify, rebuild and trial. Beneath it all are batch, monitor, tap, retry, scope, task and sorted.
// docs/architecture.md has the whole picture.
package flow
