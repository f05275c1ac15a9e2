// Package fix finds changes that end a problem, and proves each in the simulation.
package fix

// A Fix is a change that was tried in the simulation, and helped.
type Fix struct {
	// Summary is one imperative sentence.
	Summary string
	// Steps are valid steps of a plan, in order.
	Steps []string
	// Commands are the steps as lines for a shell. One that kubectl cannot do, such as adding a node, is a comment.
	Commands []string
	// Outcome is what the simulation showed, as in "6 of 6 pods run, up from 4".
	Outcome string
	// Complete is false if the fix helps, but leaves some of the problem.
	Complete bool
	// SideEffects are sentences.
	SideEffects []string
}
