package rebalance

// Outcome is what became of a move in a real cluster.
type Outcome struct {
	Result Result
	// Node is the replacement's, if it got one.
	Node string
	// Message says what went wrong, unless the result is Done.
	Message string
}

// Result is the sort of an [Outcome].
type Result string

// The results of a move. The pod was evicted for the first four.
const (
	Done        Result = "Done"        // the replacement, if there is to be one, is ready
	CameBack    Result = "CameBack"    // the replacement went to the old node
	Pending     Result = "Pending"     // the replacement got no node, or was not made
	NotReady    Result = "NotReady"    // the replacement was not ready in time
	Needless    Result = "Needless"    // the pod had gone, or nothing was wrong with it any more
	Dropped     Result = "Dropped"     // the proof no longer held, or the workload had been given up
	Refused     Result = "Refused"     // by the Eviction API
	Interrupted Result = "Interrupted" // the run was stopped, before the eviction or after it
)

// Failed reports whether something is left to do, or to look into.
func (r Result) Failed() bool { return r != Done && r != Needless }

// Results lists them all.
func Results() []Result {
	return []Result{Done, CameBack, Pending, NotReady, Needless, Dropped, Refused, Interrupted}
}
