package size_test

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-sched/berth/internal/analysis/size"
	"github.com/berth-sched/berth/internal/input/catalogue"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim"
)

// cheapest sizes some manifests, and counts the simulations that come before the search.
func cheapest(t *testing.T, manifests string) (answer size.Answer, surveys int) {
	t.Helper()
	types, err := catalogue.Read("../../../examples/instance-types.csv")
	if err != nil {
		t.Fatal(err)
	}
	input, err := manifest.Read([]string{"-"}, manifest.Options{Stdin: strings.NewReader(manifests)})
	if err != nil {
		t.Fatal(err)
	}
	simulations := 0
	q := size.Question{Demands: size.Demands{Zones: 1, NoRollouts: true}, Catalogue: types}
	q.Simulate = func(objects []runtime.Object, seed uint64, _ func(*v1.Node) bool) (*sim.Cluster, error) {
		simulations++
		c, err := sim.New(objects, sim.Options{Seed: seed})
		if err == nil {
			_, err = c.Run(input.Objects, nil)
		}
		return c, err
	}
	q.Progress = func(doing string) {
		if doing == "searching" {
			surveys = simulations
		}
	}
	if q.Today, err = q.Simulate(nil, 0, nil); err != nil {
		t.Fatal(err)
	}
	simulations = 0
	if answer, err = size.Cheapest(t.Context(), q); err != nil {
		t.Fatal(err)
	}
	return answer, surveys
}

func deployment(name string, replicas, milliCPU int, rule string) string {
	return strings.ReplaceAll(fmt.Sprintf(workload, kube.KindDeployment, fmt.Sprintf("replicas: %d,", replicas), milliCPU, 256, "", rule), "APP", name)
}

func TestNoNodesAreTriedForAffinityToPodsThatDoNotExist(t *testing.T) {
	const nearDB = "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " +
		"[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}]}}"
	answer, surveys := cheapest(t, deployment("web", 3, 500, "")+deployment("cache", 3, 500, nearDB))
	if surveys != 1 || len(answer.Uncured) != 1 || answer.Uncured[0].Workload.Name != "cache" {
		t.Errorf("%d simulations found %+v", surveys, answer.Uncured)
	}
}

func TestThousandsOfPodsCostLittleOverTheLowerBound(t *testing.T) {
	const apps, replicas = 70, 100
	var manifests strings.Builder
	for i := range apps {
		manifests.WriteString(deployment(fmt.Sprint("app-", i), replicas, 200+i%7*150, ""))
	}
	answer, _ := cheapest(t, manifests.String())
	checkFigures(t, answer)
	if _, cost, _ := size.Total(answer.Groups); answer.Pods != apps*replicas || cost > 1.1*answer.Purchase.LowerBound {
		t.Errorf("%d pods cost %v, over a bound of %v", answer.Pods, cost, answer.Purchase.LowerBound)
	}
}
