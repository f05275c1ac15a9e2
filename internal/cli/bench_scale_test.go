package cli_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

var smallCluster = flag.Int("small-cluster", 100, "the nodes of the smaller cluster of BenchmarkTenTimesTheCluster")

// BenchmarkTenTimesTheCluster runs each command as a process on two clusters, and
// fails if ten times the nodes and pods take more than twelve times the CPU time.
func BenchmarkTenTimesTheCluster(b *testing.B) {
	const factor, mostGrowth = 10, 12
	b.Setenv("BERTH_SNAPSHOT_KEY", "the key of the benchmark")
	for _, pendingPercent := range []int{0, 3, 25} {
		b.Run(fmt.Sprintf("pending=%d", pendingPercent), func(b *testing.B) {
			small, large := writeCluster(b, *smallCluster, pendingPercent), writeCluster(b, factor**smallCluster, pendingPercent)
			for _, c := range []struct{ name, command string }{
				{"plan", "plan"},
				{"explain", "explain"},
				{"capacity", "capacity replicaset/app-5"},
				{"like", "capacity replicaset/app-5 --replicas REPLICAS --like node-1"},
				{"survive-node", "plan --survive node"},
				{"survive-drain", "plan --survive drain"},
				{"survive-zone", "plan --survive zone"},
				{"trials", "plan --trials 3"},
				{"rebalance", "rebalance"},
				{"rebalance-load", "rebalance --policy ../../examples/rebalance-policy.yaml"},
				{"size", "size --instance-types ../../examples/instance-types.csv"},
				{"snapshot", "snapshot " + os.DevNull},
			} {
				b.Run(c.name, func(b *testing.B) {
					var smallTime, largeTime time.Duration
					for b.Loop() {
						smallTime += small.cpuTime(b, c.command)
						largeTime += large.cpuTime(b, c.command)
					}
					growth := float64(largeTime) / float64(smallTime)
					b.ReportMetric(smallTime.Seconds()/float64(b.N), "small-cpu-s")
					b.ReportMetric(largeTime.Seconds()/float64(b.N), "large-cpu-s")
					b.ReportMetric(growth, "growth")
					if growth > mostGrowth {
						b.Errorf("%v against %v is %.1f times the CPU time, and over %d", largeTime, smallTime, growth, mostGrowth)
					}
				})
			}
		})
	}
}

type clusterFile struct {
	path  string
	nodes int
}

func (f clusterFile) cpuTime(b *testing.B, command string) time.Duration {
	b.Helper()
	const replicasPerNode = 150
	command = strings.Replace(command, "REPLICAS", strconv.Itoa(replicasPerNode*f.nodes), 1)
	cmd := exec.CommandContext(b.Context(), "berth", append(words(command), "--snapshot", f.path)...) // TestMain puts it on the PATH
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil && cmd.ProcessState.ExitCode() != 1 {
		b.Fatalf("berth %s: %v\n%s", command, err, &stderr)
	}
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

// writeCluster writes a snapshot with a ReplicaSet of 30 pods for each node. The pods run on four
// fifths of the nodes, so that there is a load to even out. The apps take turns at rules and priorities,
// and the Pending ones at being too large, selecting no node and needing a pod that does not exist.
func writeCluster(b *testing.B, nodes, pendingPercent int) clusterFile {
	b.Helper()
	const (
		replicas = 30
		selector = `"labelSelector":{"matchLabels":{"app":"APP"}}`
		required = `"requiredDuringSchedulingIgnoredDuringExecution"`
	)
	rules := []string{
		`"affinity":{"podAntiAffinity":{` + required + `:[{"topologyKey":"kubernetes.io/hostname",` + selector + `}]}},`,
		`"topologySpreadConstraints":[{"maxSkew":1,"topologyKey":"topology.kubernetes.io/zone","whenUnsatisfiable":"DoNotSchedule","nodeTaintsPolicy":"Honor",` + selector + `}],`,
		``,
	}
	obstacles := []struct{ rule, cpu string }{
		{``, "100"},
		{`"nodeSelector":{"pool":"gone"},`, "1"},
		{`"affinity":{"podAffinity":{` + required + `:[{"topologyKey":"topology.kubernetes.io/zone","labelSelector":{"matchLabels":{"app":"gone"}}}]}},`, "1"},
	}
	var text bytes.Buffer
	for priority := range 3 {
		fmt.Fprintf(&text, `{"apiVersion":"scheduling.k8s.io/v1","kind":"PriorityClass","metadata":{"name":"class-%d"},"value":%[1]d}`, priority)
	}
	placed, pending := 0, 0
	for i := range nodes {
		fmt.Fprintf(&text, `{"apiVersion":"v1","kind":"Node","metadata":{"name":"node-%[1]d","labels":{"kubernetes.io/hostname":"node-%[1]d",`+
			`"topology.kubernetes.io/zone":"zone-%[2]d"}},"status":{"allocatable":{"cpu":"10","memory":"64Gi","pods":"110"}}}`, i, i%4)
		app, rule, cpu := "app-"+strconv.Itoa(i), rules[i%len(rules)], strconv.Itoa(100+i%7*25)+"m"
		isPending := (i+1)*pendingPercent/100 > pending
		if isPending {
			rule, cpu = obstacles[pending%len(obstacles)].rule, obstacles[pending%len(obstacles)].cpu
			pending++
		}
		priority := i / len(rules) % 3
		spec := fmt.Sprintf(`%s"priorityClassName":"class-%d","containers":[{"name":"c","image":%q,"resources":{"requests":{"cpu":%q,"memory":"256Mi"}}}]`,
			strings.ReplaceAll(rule, "APP", app), priority, app, cpu)
		fmt.Fprintf(&text, `{"apiVersion":"apps/v1","kind":"ReplicaSet","metadata":{"name":%[1]q,"uid":%[1]q},"spec":{"replicas":%[2]d,"selector":{"matchLabels":{"app":%[1]q}},`+
			`"template":{"metadata":{"labels":{"app":%[1]q}},"spec":{%[3]s}}},"status":{"replicas":%[2]d}}`, app, replicas, spec)
		for j := range replicas {
			node := ""
			if !isPending {
				node = "node-" + strconv.Itoa(placed%(nodes*4/5))
				placed++
			}
			fmt.Fprintf(&text, `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"%[1]s-%[2]d","labels":{"app":%[1]q},"ownerReferences":[{"apiVersion":"apps/v1",`+
				`"kind":"ReplicaSet","name":%[1]q,"uid":%[1]q,"controller":true}]},"spec":{"nodeName":%[3]q,"priority":%[4]d,%[5]s}}`+"\n", app, j, node, priority, spec)
		}
	}
	file := clusterFile{filepath.Join(b.TempDir(), "cluster.json"), nodes}
	if err := os.WriteFile(file.path, text.Bytes(), 0o600); err != nil {
		b.Fatal(err)
	}
	return file
}
