package deploy

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/berth-sched/berth/lab/sandbox/sandboxtest"
)

const chart = "../../deploy/helm/berth"

// helm returns a command that sees no cluster, and none of the user's settings.
func helm(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	if testing.Short() {
		t.Skip("not in the quick share")
	}
	path, err := exec.LookPath(cmp.Or(os.Getenv("BERTH_HELM_BIN"), "helm"))
	if err != nil {
		t.Fatalf("%v: make e2e installs Helm, or set BERTH_HELM_BIN", err)
	}
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + os.DevNull}
	return cmd
}

// output fails the test unless the command succeeds.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

// must is for the test's own requests, whose failure says nothing about berth.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheChartPassesAStrictPlan(t *testing.T) {
	output(t, helm(t, "lint", "--strict", chart, "--set=rebalancer.enabled=true"))
	plan := exec.CommandContext(t.Context(), must(sandboxtest.BerthBinary()), "plan", "--nodes=3", "--strict", "--survive=node", "-f", "-")
	plan.Stdin = strings.NewReader(output(t, helm(t, "template", "berth", chart, "--set=rebalancer.enabled=true")))
	output(t, plan)
}

func TestTheChartRefusesBadValues(t *testing.T) {
	for values, complaint := range map[string]string{
		"scheduler.replica=3":                                "replica",
		"scheduler.name=Not_A_Name":                          "Not_A_Name",
		"rebalancer.every=often":                             "often",
		"scheduler.shadow=true,scheduler.taintEviction=true": "writes nothing",
	} {
		out, err := helm(t, "template", chart, "--set", values).CombinedOutput()
		if err == nil || !strings.Contains(string(out), complaint) {
			t.Errorf("with %s: %v, want a complaint about %q:\n%.300s", values, err, complaint, out)
		}
	}
}

func TestTheChartChoosesALease(t *testing.T) {
	for values, want := range map[string]string{
		"scheduler.name=batch":             "berth/batch",
		"scheduler.name=default-scheduler": "kube-system/kube-scheduler",
		"scheduler.config.profiles[0].schedulerName=a,scheduler.config.profiles[1].schedulerName=default-scheduler": "kube-system/kube-scheduler",
		"scheduler.config.leaderElection.resourceName=mine":                                                         "berth/mine",
	} {
		manifests := output(t, helm(t, "template", chart, "--namespace=berth", "--set", values))
		namespace, name, _ := strings.Cut(want, "/")
		for _, text := range []string{
			"--leader-elect-resource-namespace=" + namespace + "\n",
			"--leader-elect-resource-name=" + name + "\n",
			fmt.Sprintf("resourceNames: [%q]", name),
		} {
			if !strings.Contains(manifests, text) {
				t.Errorf("with %s, the manifests lack %q", values, text)
			}
		}
	}
}
