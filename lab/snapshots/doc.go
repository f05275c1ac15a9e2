// Package snapshots tests `berth snapshot`, and the reading of a live cluster by
// the offline commands, against the real API server.
package snapshots
