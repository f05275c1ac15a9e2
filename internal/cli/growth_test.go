package cli_test

import (
	"bytes"
	"fmt"
	"io"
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
