// Package gc paces the garbage collector for a command that loads a cluster, answers and exits.
package gc

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Most of what such a command allocates stays in use. At Go's own pace, which is a collection whenever the heap
// has doubled, a small cluster is marked many times for nothing, and a large one takes twice its size.
const (
	leastGoal    = 400 << 20
	leastGrowth  = 288 << 20
	leastPercent = 25
)

// Pace lets the heap grow to leastGoal, by leastGrowth or by leastPercent between two collections, whichever
// is most, until stop is called. It does nothing if the user has set GOGC.
func Pace() (stop func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	stopped := make(chan struct{})
	go func() {
		const defaultPercent = 100
		defer debug.SetGCPercent(defaultPercent)
		for ticks, set := time.Tick(20*time.Millisecond), defaultPercent; ; {
			if wanted := percent(); wanted != set { // setting it stops the world
				set = wanted
				debug.SetGCPercent(set)
			}
			select {
			case <-ticks:
			case <-stopped:
				return
			}
		}
	}()
	return func() { close(stopped) }
}

// percent returns the growth over the heap that the last collection left.
func percent() int {
	const leastHeap = 4 << 20 // the runtime takes a smaller heap for one of this size
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	heap := int64(max(live[0].Value.Uint64(), leastHeap))
	return int(max(100*max(leastGoal-heap, leastGrowth)/heap, leastPercent))
}
