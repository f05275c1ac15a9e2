package gc

import (
	"runtime/metrics"
	"testing"
)

func TestAskingForHugePagesKeepsNoMemoryAndLeavesTheCollectorAsItWas(t *testing.T) {
	read := func() (percent, allocated uint64) {
		samples := []metrics.Sample{{Name: "/gc/gogc:percent"}, {Name: "/memory/classes/heap/objects:bytes"}}
		metrics.Read(samples)
		return samples[0].Value.Uint64(), samples[1].Value.Uint64()
	}
	before, _ := read()
	useHugePages()
	if percent, allocated := read(); percent != before || allocated > 8<<20 {
		t.Errorf("GOGC went from %d to %d, and %d bytes are allocated", before, percent, allocated)
	}
}
