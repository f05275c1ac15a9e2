package sandbox_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/berth-sched/berth/lab/sandbox/sandboxtest"
)

func TestWalkthrough(t *testing.T) {
	script := filepath.Join("..", "..", "..", "shared", "walkthrough.sh")
	if _, err := os.Stat(script); err != nil || testing.Short() {
		t.Skipf("needs %s, and is not in a short run", script)
	}
	binary, err := sandboxtest.Binary()
	if err != nil {
		t.Fatal(err)
	}
	tools := t.TempDir()
	if err := os.WriteFile(filepath.Join(tools, "kubectl"), []byte("#!/bin/sh\nexec \"$SANDBOX\" kubectl \"$@\"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Parallel()
	for _, scheduler := range []string{"berth", "upstream"} {
		t.Run(scheduler, func(t *testing.T) {
			t.Parallel()
			s := sandboxtest.Start(t, sandboxtest.Options{Scheduler: scheduler})
			cmd := exec.CommandContext(t.Context(), "bash", script)
			cmd.Env = append(s.Env(), "SANDBOX="+binary, "PATH="+tools+string(os.PathListSeparator)+os.Getenv("PATH"), "DEADLINE=90")
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}
