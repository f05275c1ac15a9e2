package undo_test

import (
	"maps"
	"testing"

	"github.com/berth-sched/berth/internal/sim/undo"
)

func TestRollbacksNest(t *testing.T) {
	var log undo.Log
	m := undo.NewMap[string, int](&log)
	expect := func(want map[string]int) {
		t.Helper()
		if got := maps.Collect(m.All()); !maps.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
	m.Set("kept", 1)
	log.Begin()
	m.Set("kept", 2)
	m.Set("outer", 3)
	log.Begin()
	m.Delete("kept")
	m.Set("outer", 4)
	log.Rollback()
	expect(map[string]int{"kept": 2, "outer": 3})
	log.Rollback()
	expect(map[string]int{"kept": 1})
}
