package snapshot_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-sched/berth/internal/input/snapshot"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/testing/gen"
)

// The arguments of a replica are its number, the suffix of its token's volume, and its container's name.
const replica = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"web-5d8f7c9b6-%[1]d","labels":{"pod-template-hash":"5d8f7c9b6"},
	"annotations":{"controller.kubernetes.io/pod-deletion-cost":"%[1]d","meta.helm.sh/release-name":"web"},
	"ownerReferences":[{"apiVersion":"apps/v1","kind":"ReplicaSet","name":"web-5d8f7c9b6","controller":true}]},
	"spec":{"nodeName":"node-%[1]d","hostNetwork":true,"volumes":[{"name":"kube-api-access-%[2]s","projected":{}}],
	"topologySpreadConstraints":[{"labelSelector":{"matchExpressions":[{"key":"pod-template-hash","operator":"In","values":["5d8f7c9b6"]}]}}],
	"containers":[{"name":%[3]q,"ports":[{"containerPort":80}],"resources":{"limits":{"cpu":"1"}},"volumeMounts":[{"name":"kube-api-access-%[2]s"}]}]},
	"status":{"startTime":"2026-01-02T03:04:05+01:00","conditions":[{"type":"Initialized","status":"True"},{"type":"Ready","status":"True","reason":"r%[1]d"}],
	"containerStatuses":[{"name":"app","restartCount":%[1]d,"allocatedResources":{"cpu":"1100u"}}]}}`

// checkSameAsAlone compares the pods of a file with what each gives when it is decoded by itself.
func checkSameAsAlone(t *testing.T, pods []string) []runtime.Object {
	t.Helper()
	var alone snapshot.Snapshot
	for _, pod := range pods {
		must(0, alone.AddJSON(kube.KindOf(&v1.Pod{}), []byte(pod)))
	}
	together := must(read(strings.Join(pods, "\n"))).Objects
	if !equality.Semantic.DeepEqual(alone.Objects, together) {
		t.Error(cmp.Diff(alone.Objects, together))
	}
	return together
}

func TestReplicasShareASpecAndKeepWhatIsTheirOwn(t *testing.T) {
	pods := checkSameAsAlone(t, []string{
		fmt.Sprintf(replica, 1, "bcdfg", "app"), fmt.Sprintf(replica, 2, "hjklm", "app"),
		fmt.Sprintf(replica, 3, "bcdfg", "kube-api-access-bcdfg"), fmt.Sprintf(replica, 4, "hjklm", "kube-api-access-hjklm"),
	})
	resolved := must(read(written(t, &snapshot.Snapshot{Objects: pods}, snapshot.JSON))).Objects
	if !equality.Semantic.DeepEqual(pods, resolved) {
		t.Errorf("after aliases: %s", cmp.Diff(pods, resolved))
	}
	for _, pods := range [][]runtime.Object{pods, resolved} {
		if &pods[0].(*v1.Pod).Spec.Containers[0] != &pods[1].(*v1.Pod).Spec.Containers[0] {
			t.Error("two replicas have containers of their own")
		}
	}
}

func TestGeneratedPodsAreTheSameTogetherAndAlone(t *testing.T) {
	var pods []string
	for seed := range uint64(20) {
		for _, pod := range gen.New(seed).Pods() {
			pod.APIVersion, pod.Kind = "v1", "Pod"
			pods = append(pods, string(must(json.Marshal(pod))))
		}
	}
	checkSameAsAlone(t, pods)
}

// The arguments of a running pod are its number, and more members for its metadata.
const running = `{"apiVersion": "v1", "kind": "Pod",
	"metadata": {"name": "web-%[1]d", "generateName": "web-", "namespace": "shop", "uid": "uid-%[1]d", "resourceVersion": "%[1]d",
		"selfLink": "/pods/web-%[1]d", "creationTimestamp" : "2026-01-0%[1]dT00:00:00Z", "finalizers": ["example.com/keep"],
		"managedFields": [{"manager": "kubelet", "time": "2026-01-0%[1]dT00:00:00Z"}], %[2]s
		"ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "controller": true}]},
	"spec": {"nodeName": "node-%[1]d", "initContainers": [{"name": "setup"}], "containers": [{"name": "app"}]},
	"status": {"phase": "Running", "startTime": "2026-01-0%[1]dT00:00:01Z",
		"hostIP": "10.0.0.%[1]d", "hostIPs": [{"ip": "10.0.0.%[1]d"}], "podIP": "10.1.0.%[1]d", "podIPs": [{"ip": "10.1.0.%[1]d"}],
		"conditions": [
			{"type": "Initialized", "status": "True", "lastTransitionTime": "2026-01-0%[1]dT00:00:02Z"},
			{"type": "example.com/gate", "status": "True"},
			{"lastTransitionTime": "2026-01-0%[1]dT00:00:03+02:00", "type": "Ready", "status": "True"},
			{"type": "PodScheduled", "status": "True", "lastTransitionTime": null},
			{"type": "example.com/last", "status": "False"}],
		"initContainerStatuses": [{"name": "setup", "state": {"terminated": {"reason": "Completed", "exitCode": 0,
			"startedAt": "2026-01-0%[1]dT00:00:01Z", "finishedAt": "2026-01-0%[1]dT00:00:02Z", "containerID": "containerd://%[1]d"}}}],
		"containerStatuses": [{"name": "app", "ready": true, "image": "app:%[1]d", "imageID": "app@%[1]d", "containerID": "containerd://%[1]d",
			"state": {"running": {"startedAt": "2026-01-0%[1]dT00:00:02Z"}}, "lastState": {"terminated": {"exitCode": %[1]d}},
			"volumeMounts": [{"name": "kube-api-access-bcdf%[1]d"}], "resources": {"requests": {"cpu": "1100u"}}}]}}`

func TestRunningReplicasShareTheirContainersStatuses(t *testing.T) {
	pods := checkSameAsAlone(t, []string{
		fmt.Sprintf(running, 1, `"annotations": {"example.com/ip": "10.1.0.1"},`), fmt.Sprintf(running, 2, `"annotations": {"example.com/ip": "10.1.0.2"},`),
	})
	a, b := pods[0].(*v1.Pod), pods[1].(*v1.Pod)
	if &a.Spec.Containers[0] != &b.Spec.Containers[0] || &a.Status.ContainerStatuses[0] != &b.Status.ContainerStatuses[0] {
		t.Error("two replicas have containers or statuses of their own")
	}
}

func TestAFaultInAReplicasOwnFieldIsNamed(t *testing.T) {
	for _, c := range []struct{ good, bad, field string }{
		{`"uid-2"`, `2`, "metadata.uid"},
		{`"node-2"`, `["node-2"]`, "spec.nodeName"},
		{`"2026-01-02T00:00:00Z", "finalizers"`, `"yesterday", "finalizers"`, "metadata.creationTimestamp"},
		{`"2026-01-02T00:00:03+02:00"`, `3`, "status.conditions[2].lastTransitionTime"},
		{`"ready": true`, `"ready": "yes"`, "status.containerStatuses[0].ready"},
		{`"finalizers"`, `"annotations": {"a": 1}, "finalizers"`, "metadata.annotations"},
	} {
		_, err := read(fmt.Sprintf(running, 1, "") + strings.Replace(fmt.Sprintf(running, 2, ""), c.good, c.bad, 1))
		if err == nil || !strings.Contains(err.Error(), c.field) {
			t.Errorf("%s: got %v, want an error at %s", c.bad, err, c.field)
		}
	}
}

// The arguments replace a text in the second of two replicas.
func FuzzAReplicaIsTheSameTogetherAndAlone(f *testing.F) {
	f.Add(`"uid"`, `"\u0075id"`)
	f.Add(`"uid-2"`, `"\u00e9\"", "uid": "later"`)
	f.Add(`"uid-2"`, "\"\xff\"")
	f.Add(`"uid-2"`, `null`)
	f.Add(`"web-2"`, `"w\u0065b"`)
	f.Add(`"finalizers"`, `"deletionTimestamp": "2026-02-01T00:00:00Z", "annotations": null, "finalizers"`)
	f.Add(`"controller": true`, `"controller": false`)
	f.Add(`"spec"`, `"metadata": {"labels": {"a": "b"}}, "spec"`)
	f.Add(`"status": {`, `"status": null, "other": {`)
	f.Add(`"status": {`, `"other": {`)
	f.Add(`"2026-01-02T00:00:01Z"`, `null`)
	f.Add(`"initContainerStatuses"`, `"conditions": [{"type": "Ready"}], "initContainerStatuses"`)
	f.Add(`"conditions": [`, `"conditions": [null,`)
	f.Fuzz(func(t *testing.T, old, replacement string) {
		pod := strings.Replace(fmt.Sprintf(running, 2, ""), old, replacement, 1)
		var alone snapshot.Snapshot
		if !strings.HasPrefix(pod, `{"apiVersion": "v1", "kind": "Pod",`) || strings.Contains(pod, `"items"`) ||
			alone.AddJSON(kube.KindOf(&v1.Pod{}), []byte(pod)) != nil || alone.Objects[0].(*v1.Pod).Name == "" {
			t.Skip("it is no pod")
		}
		checkSameAsAlone(t, []string{fmt.Sprintf(running, 1, ""), pod})
	})
}
