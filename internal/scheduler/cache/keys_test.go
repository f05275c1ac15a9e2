package cache_test

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/scheduler/plugins"
)

// A field that is read but not in a key gives one pod the answer of another. These tests look for
// that in three ways: in what the cache parses, in what the engine answers, and in the source.

// unkeyedPodFields are those that the scheduler's source reads although they are in no key, each with the reason.
var unkeyedPodFields = map[string]string{
	"Spec.NodeName":        "says whether the pod is scheduled at all",
	"Spec.SchedulingGates": "says whether the pod is queued",
	"Spec.SchedulerName":   "chooses the profile, which the engine adds to the shape's key",
	"Spec.SchedulingGroup": "says with which pods it is scheduled, and how it ranks as a victim",
}

func TestPodsWithOneKeyAreAlike(t *testing.T) {
	cluster, pods := loadCluster(t)
	keyed, shared := fieldSet{}, newCache(cluster)
	for _, pod := range pods {
		if x := newEngine(cluster).Explain(pod); x.Node == "" {
			t.Fatalf("%s must fit a node, so that it is scored too: %+v", pod.Name, x)
		}
		forEachVariant(t, pod, func(path string, before, after *v1.Pod) {
			sameSpec, sameShape := compareKeys(shared, before, after)
			if !sameShape {
				keyed.add(path)
			}
			if !sameSpec {
				return
			}
			a, b := parse(cluster, before), parse(cluster, after)
			switch {
			case !reflect.DeepEqual(a.Spec, b.Spec):
				t.Errorf("%s: %s changes the Spec, but not what keyBuilder.spec writes", pod.Name, path)
			case !sameShape:
			case !reflect.DeepEqual(a, b):
				t.Errorf("%s: %s changes the Shape, but not the ShapeKey", pod.Name, path)
			default:
				warm := newEngine(cluster)
				warm.Explain(before)
				if got, want := answer(t, warm, after), answer(t, newEngine(cluster), after); got != want {
					t.Errorf("%s: %s changes the answer, but not the ShapeKey:\n got %s\nwant %s", pod.Name, path, got, want)
				}
			}
		})
	}
	read := fieldsRead(t, map[string]string{"PodSpec": "Spec.", "Container": "Spec.Containers."})
	for field, at := range read {
		if !keyed[field] && unkeyedPodFields[field] == "" {
			t.Errorf("%s: %s is read, but no change to it gives a pod another key", at, field)
		}
	}
	for field := range unkeyedPodFields {
		if _, isRead := read[field]; keyed[field] || !isRead {
			t.Errorf("%s needs no exception any more", field)
		}
	}
}

func TestIgnoredNodeUpdatesChangeNoAnswer(t *testing.T) {
	cluster, pods := loadCluster(t)
	at := slices.IndexFunc(cluster, func(obj runtime.Object) bool { return reflect.TypeOf(obj) == reflect.TypeFor[*v1.Node]() })
	with := func(node *v1.Node) []runtime.Object {
		return slices.Replace(slices.Clone(cluster), at, at+1, runtime.Object(node))
	}
	noticed := fieldSet{}
	forEachVariant(t, cluster[at].(*v1.Node), func(path string, before, after *v1.Node) {
		c := newCache(with(before))
		epoch := c.Epoch()
		c.Set(after)
		if c.Epoch() != epoch {
			noticed.add(path)
			return
		}
		warm, fresh := newEngine(with(before)), newEngine(with(after))
		for _, pod := range pods {
			warm.Explain(pod)
		}
		warm.Set(after)
		for _, pod := range pods {
			if got, want := answer(t, warm, pod), answer(t, fresh, pod); got != want {
				t.Errorf("%s changes the answer for %s, but differingFields ignores it:\n got %s\nwant %s", path, pod.Name, got, want)
			}
		}
	})
	read := fieldsRead(t, map[string]string{"Node": "", "NodeSpec": "Spec.", "NodeStatus": "Status."})
	if _, found := read["Spec.Taints"]; !found {
		t.Error("the search of the source misses the taints, and so may miss any field")
	}
	for field, at := range read {
		if !noticed[field] {
			t.Errorf("%s: a node's %s is read, but differingFields ignores it", at, field)
		}
	}
}

// answer returns all that an engine tells its caller about a pod.
func answer(t *testing.T, e *engine.Engine, pod *v1.Pod) string {
	x := e.Explain(pod)
	x.Pod = nil
	text, err := json.Marshal(x)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// A fieldSet holds paths, and with each the paths of the fields that contain it.
type fieldSet map[string]bool

func (s fieldSet) add(path string) {
	parts := strings.Split(path, ".")
	for i := range parts {
		s[strings.Join(parts[:i+1], ".")] = true
	}
}

func compareKeys(c *cache.Cache, before, after *v1.Pod) (sameSpec, sameShape bool) {
	var a, b cache.Pod
	c.Track(&a, before)
	defer c.Untrack(&a)
	c.Track(&b, after)
	defer c.Untrack(&b)
	key := bytes.Clone(c.ShapeKey(&a))
	return a.Spec == b.Spec, bytes.Equal(key, c.ShapeKey(&b))
}

// parse returns a pod's shape in a cache that has seen no pod like it. It leaves out
// the parts that are documented as those of one example; only answers can test these.
func parse(cluster []runtime.Object, pod *v1.Pod) *cache.Shape {
	var p cache.Pod
	c := newCache(cluster)
	c.Track(&p, pod)
	shape := c.HoldShape(&p)
	shape.Labels, shape.Volumes = nil, nil
	if shape.Devices != nil {
		shape.Devices.Example = nil
	}
	return shape
}

// newCache leaves out the cluster's pods, which have no part in a key.
func newCache(cluster []runtime.Object) *cache.Cache {
	c := cache.New()
	for _, obj := range cluster {
		c.Set(obj)
	}
	return c
}

func newEngine(cluster []runtime.Object) *engine.Engine {
	e := engine.New(engine.Options{DefaultProfile: plugins.DefaultProfile()})
	for _, obj := range cluster {
		e.Set(obj)
	}
	return e
}

// loadCluster returns a small cluster in which every plugin has something to say, and its pending pods apart.
func loadCluster(t *testing.T) (cluster []runtime.Object, pending []*v1.Pod) {
	text, err := os.ReadFile("testdata/cluster.yaml")
	if err != nil {
		t.Fatal(err)
	}
	decoder := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	for document := range bytes.SplitSeq(text, []byte("\n---\n")) {
		obj, _, err := decoder.Decode(document, nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		if pod, ok := obj.(*v1.Pod); ok && pod.Spec.NodeName == "" {
			pending = append(pending, pod)
		} else {
			cluster = append(cluster, obj)
		}
	}
	return cluster, pending
}
