package engine_test

import "testing"

func TestAWaitingPodThatATermComesToSelectHoldsNoOtherBack(t *testing.T) {
	for _, c := range []struct {
		apps        [3]string
		turnsAtLast string
	}{
		{[3]string{"db", "web", "web"}, "b>n c>n"},
		{[3]string{"web", "db", "web"}, "a>n c>n"},
		{[3]string{"db", "db", "web"}, "c>n"},
	} {
		e := newEngine(newNode("n", "1"))
		for i, name := range []string{"a", "b", "c"} {
			e.Set(newPod(name, "2", labelled("app", c.apps[i])))
		}
		requireTurns(t, e, "a b c")
		e.Set(newPod("foe", "0", awayFromDB, on("n")))
		e.Set(newNode("n", "8"))
		requireTurns(t, e, c.turnsAtLast)
	}
}
