package store

// A podChange is all that one Try has done to a pod. A rollback goes from its latest version to the one
// before the Try in one step, so that those in between are neither kept in memory nor indexed again.
type podChange struct {
	before, latest *Pod
	// depth is how deeply that Try is nested. It is 0 once the Try is rolled back.
	depth int
}

func (s *Store) recordPodChange(old, now *Pod) {
	change := s.changeOf(old)
	change.latest = now
	if now != nil {
		now.change = change
	}
}

// changeOf returns the change of the innermost Try that has led to a pod, or else records a new one. The pod may be nil.
func (s *Store) changeOf(p *Pod) *podChange {
	if p != nil && p.change != nil && p.change.depth == s.Undo.Depth() {
		return p.change
	}
	change := &podChange{before: p, depth: s.Undo.Depth()}
	s.Undo.Record(func() {
		change.depth = 0
		if change.before != change.latest {
			s.indexPod(change.latest, change.before)
		}
	})
	return change
}
