package cli_test

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/berth-sched/berth/internal/cli"
)

// repeated joins n copies of a text, each with its number in place of "#".
func repeated(n int, text string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.ReplaceAll(text, "#", fmt.Sprint(i))
	}
	return strings.Join(parts, ", ")
}

func jsonPod(spec string) string {
	return `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {` + spec + `}}`
}

const oneContainer = `"containers": [{"name": "c", "image": "app"}]`

func TestAPodPastALimitIsRefused(t *testing.T) {
	spread := jsonPod(oneContainer + `, "topologySpreadConstraints": [` + repeated(20_001, `{"topologyKey": "k#", "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}`) + `]`)
	containers := `"containers": [{"name": "c", "image": "app", "resources": {"limits": {` + repeated(251, `"example.com/r#": 1`) + `}}}]`
	const (
		terms     = "Pod/p: 20001 affinity terms, spread constraints and resource requests are more than the limit of 20000"
		resources = "/p: 251 resources are more than the limit of 250"
	)
	deployment := `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "p"}, "spec": {"selector": {"matchLabels": {"a": "b"}},
		"template": {"metadata": {"labels": {"a": "b"}}, "spec": {` + oneContainer + `}}}}`
	for _, c := range []struct{ command, input, want string }{
		{"plan --nodes 1 --then 'create -f -'", spread, "<stdin>:1: " + terms},
		{"plan --snapshot -", spread, "<stdin>: " + terms},
		{"plan --nodes 1 -f -", jsonPod(containers), "<stdin>:1: Pod" + resources},
		{"plan --nodes 1 -f - --then 'set resources deploy/p --limits " + strings.ReplaceAll(repeated(251, "example.com/r#=1"), " ", "") + "'", deployment, "Deployment" + resources},
	} {
		var stderr bytes.Buffer
		if code := cli.Main(words(c.command), strings.NewReader(c.input), io.Discard, &stderr); code != 2 || !strings.Contains(stderr.String(), c.want) {
			t.Errorf("%.50s: exit code %d, want 2 and %q:\n%s", c.command, code, c.want, &stderr)
		}
	}
}

func TestADetailIsCutShort(t *testing.T) {
	for _, spec := range []string{
		`"nodeSelector": {` + repeated(300, `"k#": "v"`) + `}`,
		`"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [` +
			repeated(300, `{"matchExpressions": [{"key": "k#", "operator": "Exists"}]}`) + `]}}}`,
		`"topologySpreadConstraints": [` + repeated(300, `{"topologyKey": "k#", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}`) + `]`,
	} {
		var output strings.Builder
		code := cli.Main(words("explain p --nodes 1 -f - -o json"), strings.NewReader(jsonPod(oneContainer+", "+spec)), &output, &output)
		if !regexp.MustCompile(`"detail": "[^"]{1000}[^"]{0,100}; and more"`).MatchString(output.String()) || code != 1 {
			t.Errorf("%.40s: exit code %d, and no detail that is cut short:\n%.3000s", spec, code, &output)
		}
	}
}

// BenchmarkOneLargeObject gives a node and a pod many labels, and as many of one more thing.
// Each case should take about ten times as long at ten times the size.
func BenchmarkOneLargeObject(b *testing.B) {
	const hard = "requiredDuringSchedulingIgnoredDuringExecution"
	for _, c := range []struct{ name, taint, spec, each string }{
		{"labels", "", "nodeSelector: {%s}", "k#: v"},
		{"taints", "{key: k#, effect: NoExecute}", "tolerations: [%s]", "{key: k#, operator: Exists}"},
		{"node-terms", "", "affinity: {nodeAffinity: {" + hard + ": {nodeSelectorTerms: [%s]}}}", "{matchExpressions: [{key: k#, operator: Exists}]}"},
		{"expressions", "", "affinity: {nodeAffinity: {" + hard + ": {nodeSelectorTerms: [{matchExpressions: [%s]}]}}}", "{key: k#, operator: Exists}"},
		{"pod-terms", "", "affinity: {podAffinity: {" + hard + ": [%s]}}", "{topologyKey: k#, labelSelector: {matchLabels: {k#: v}}}"},
		{"preferences", "", "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [%s]}}", "{weight: 1, preference: {matchExpressions: [{key: k#, operator: Exists}]}}"},
		{"ports", "", "initContainers: [{name: s, image: app, restartPolicy: Always, ports: [%s]}]", "{containerPort: 80, hostPort: 80, hostIP: a#}"},
		{"spread", "", "topologySpreadConstraints: [%s]", "{topologyKey: k#, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}"},
	} {
		for _, n := range []int{1000, 10_000} {
			b.Run(fmt.Sprintf("%s/%d", c.name, n), func(b *testing.B) {
				taints := ""
				if c.taint != "" {
					taints = repeated(n, c.taint)
				}
				files := fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: a, labels: {%[1]s}}, spec: {taints: [%[2]s]}, status: {allocatable: {pods: 9}}}\n---\n"+
					"{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {%[1]s}}, spec: {containers: [{name: c, image: app}], %[3]s}}\n",
					repeated(n, "k#: v"), taints, fmt.Sprintf(c.spec, repeated(n, c.each)))
				b.ReportAllocs()
				for b.Loop() {
					var stderr bytes.Buffer
					if code := cli.Main([]string{"plan", "--nodes", "0", "--then", "create -f -"}, strings.NewReader(files), io.Discard, &stderr); code != 0 {
						b.Fatalf("exit code %d: %s", code, &stderr)
					}
				}
			})
		}
	}
}
