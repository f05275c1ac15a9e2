package sim_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestTooManyPodsOfDaemonSetsAreRefusedBeforeAnyIsMade(t *testing.T) {
	var files []string
	for i := range 401 {
		files = append(files, workload("DaemonSet", fmt.Sprint("agent-", i), "", "1m", ""))
	}
	c, err := plan{nodes: 5000, files: docs(files...)}.try(t)
	if !strings.HasSuffix(fmt.Sprint(err), "DaemonSet/agent-400: 2005000 pods of DaemonSets are more than the limit of 2000000") {
		t.Errorf("got %v", err)
	}
	if _, pods, _ := c.Size(); pods > 0 {
		t.Errorf("%d pods were made", pods)
	}
}
