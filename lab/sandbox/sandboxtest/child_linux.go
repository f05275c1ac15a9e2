package sandboxtest

import (
	"os/exec"
	"syscall"
)

// DieWithParent makes a command end with this process, so that a test that
// panics or times out leaves nothing behind.
func DieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
