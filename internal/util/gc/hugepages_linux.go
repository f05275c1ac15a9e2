package gc

import (
	"bytes"
	"os"
	"runtime"
	"runtime/debug"
	"syscall"
)

// useHugePages asks for huge pages for the start of the heap, if the kernel gives them only on request, as Ubuntu's does.
// Going through a cluster's pods touches memory all over the heap, and with small pages a quarter of the time goes to
// page faults and to translating addresses.
//
// The runtime makes no such request, and does not say where its heap will be. So the heap is grown with blocks that are
// never touched, and so take no memory, and the advice outlasts them. There are several, since the runtime clears the
// whole of a block if a part of it has been used before.
func useHugePages() {
	const blocks, blockSize = 64, 8 << 20
	mode, _ := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled")            // without the file there are none
	if !bytes.Contains(mode, []byte("[madvise]")) || os.Getenv("GOMEMLIMIT") != "" { // the blocks would count against that
		return
	}
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	for range blocks {
		_ = syscall.Madvise(make([]byte, blockSize), syscall.MADV_HUGEPAGE) // small pages are only slower
	}
	runtime.GC()
}
