package engine

// A path is one of the engine's fast paths, or a fallback from one. Those before decisionPaths are taken within a decision.
type path int

const (
	searched path = iota
	askedByTraits
	askedNodeByNode
	levelsReused
	cellPassedOver
	leafScored
	taintedPassedOver
	cellOpenedAgain
	diagnosedAsSets
	preemptionDiagnosedAsSets
	programKept
	rankingBuilt
	rankingUpdated
	rankingBloated
	costsReused
	refusalReused
	tablesPassedOn
	shapeDropped
	decisionPaths
)

const (
	freedNodesSkipped = decisionPaths + iota
	replicaCopied
	paths
)

type pathCounts [paths]int

// Paths says how often decisions took each of their fast paths, and each way out
// of one. A test that compares answers proves nothing about a path that stays at 0.
func (e *Engine) Paths() map[string]int {
	names := [decisionPaths]string{
		searched:                  "search",
		askedByTraits:             "Shared part asked by traits",
		askedNodeByNode:           "Shared part asked node by node",
		levelsReused:              "sets of equal counts reused",
		cellPassedOver:            "cell passed over",
		leafScored:                "leaf scored beyond its best bound",
		taintedPassedOver:         "tainted nodes passed over",
		cellOpenedAgain:           "cell opened without a bound",
		diagnosedAsSets:           "refusals counted as sets",
		preemptionDiagnosedAsSets: "refusals without victims counted as sets",
		programKept:               "program kept through a change to a node",
		rankingBuilt:              "ranking built",
		rankingUpdated:            "ranking updated",
		rankingBloated:            "ranking given up as bloated",
		costsReused:               "preemption costs reused",
		refusalReused:             "refusal reused",
		tablesPassedOn:            "tables passed to another shape",
		shapeDropped:              "shape dropped",
	}
	counts := make(map[string]int, len(names))
	for p, name := range names {
		counts[name] = e.work.took[p]
	}
	return counts
}
