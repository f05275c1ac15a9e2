package deploy

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/lab/sandbox/sandboxtest"
)

// planStep returns the script of the step that gates a pull request in the example job.
func planStep(t *testing.T) string {
	var workflow struct {
		Jobs map[string]struct{ Steps []struct{ Name, Run string } }
	}
	if err := yaml.Unmarshal(must(os.ReadFile("../../examples/ci/github-actions.yaml")), &workflow); err != nil {
		t.Fatal(err)
	}
	for _, step := range workflow.Jobs["plan"].Steps {
		if step.Name == "Plan" {
			return step.Run
		}
	}
	t.Fatal("the job has no step called Plan")
	return ""
}

// TestTheExampleJobGates has berth's own chart stand for the user's.
func TestTheExampleJobGates(t *testing.T) {
	for _, c := range []struct {
		name, template string
		code           int
		says           string
	}{
		{"fits", "", 0, "No problems"},
		{"too large", "{apiVersion: v1, kind: Pod, metadata: {name: big}, spec: {containers: [{name: a, image: a, resources: {requests: {cpu: 64}}}]}}", 1, "Insufficient cpu"},
		{"does not render", "{{ fail \"broken\" }}", 2, "broken"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir, tools, program := t.TempDir(), t.TempDir(), helm(t)
			if err := errors.Join(
				os.Symlink(program.Path, filepath.Join(tools, "helm")),
				os.Symlink(must(sandboxtest.BerthBinary()), filepath.Join(tools, "berth")),
				os.CopyFS(filepath.Join(dir, "chart"), os.DirFS(chart)),
				os.WriteFile(filepath.Join(dir, "chart/templates/change.yaml"), []byte(c.template), 0o600),
				os.WriteFile(filepath.Join(dir, "cluster.json.gz"), must(exec.Command("gzip", "-c", "testdata/cluster.yaml").Output()), 0o600),
			); err != nil {
				t.Fatal(err)
			}
			step := exec.CommandContext(t.Context(), "bash", "-eo", "pipefail", "-c", planStep(t))
			step.Dir, step.Env = dir, append(program.Environ(), "PATH="+tools+string(os.PathListSeparator)+os.Getenv("PATH"))
			out, _ := step.CombinedOutput() // the outcome is in ProcessState
			if code := step.ProcessState.ExitCode(); code != c.code || !strings.Contains(string(out), c.says) {
				t.Errorf("exit code %d, want %d and %q:\n%s", code, c.code, c.says, out)
			}
		})
	}
}
