package warn

import (
	"cmp"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/analysis/diagnose"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/result"
)

// A checker holds what the checks know of a plan. Whatever takes a pass over the cluster is a function, computed at its first call.
type checker struct {
	Plan
	// unchanged says that no files or steps were given. The whole cluster then counts as written.
	unchanged bool
	// written are the objects that files or steps wrote and that still exist, in order.
	written []kube.Ref
	// subjects are the pods and workloads among them.
	subjects []*subject
	// moved are the workloads that were written, or had a pod changed, in order.
	moved []kube.Ref
	// stepSource is the line of the last step that wrote an object, if that is in a file.
	stepSource map[kube.Ref]string

	unhealthy   func() map[kube.Ref]bool
	nodes       func() *labelIndex[*v1.Node]
	pods        func() *labelIndex[*v1.Pod]
	taints      func() []v1.Taint
	taintsByKey func() map[string][]v1.Taint
	running     func() map[kube.Ref][]*v1.Pod
	files       func() map[fileKey]*manifest.Object

	// answers caches searches by their text, since many bare pods in one file often have the same selectors.
	answers map[string]bool
	// notTried are the workloads whose next rollout is in doubt, and was too large to try.
	notTried []kube.Ref
}

func newChecker(plan Plan) *checker {
	c := &checker{Plan: plan, stepSource: map[kube.Ref]string{}, answers: map[string]bool{}}
	c.nodes = sync.OnceValue(func() *labelIndex[*v1.Node] { return newLabelIndex(c.Cluster.Nodes()) })
	c.pods = sync.OnceValue(c.indexPods)
	c.taints = sync.OnceValue(c.distinctTaints)
	c.taintsByKey = sync.OnceValue(c.groupTaints)
	c.running = sync.OnceValue(c.runningPods)
	c.unhealthy = sync.OnceValue(c.unhealthyWorkloads)
	c.files = sync.OnceValue(c.indexFiles)

	written, moved := c.changes()
	c.unchanged = len(plan.Result.Steps) == 1
	if c.unchanged {
		written = c.inUse()
	}
	c.written = slices.DeleteFunc(distinct(written), func(ref kube.Ref) bool { return c.Cluster.Object(ref) == nil })
	var workloads []kube.Ref
	for _, ref := range c.written {
		if w := newSubject(c.Cluster, ref); w != nil {
			c.subjects, workloads = append(c.subjects, w), append(workloads, ref)
		}
	}
	c.moved = distinct(append(workloads, moved...))
	return c
}

// changes returns the objects that files and steps wrote, and the workloads whose pods they changed.
func (c *checker) changes() (written, moved []kube.Ref) {
	steps := c.Steps
	for _, stepResult := range c.Result.Steps[1:] {
		written = append(written, stepResult.Written...)
		for _, change := range stepResult.Workloads {
			moved = append(moved, change.Workload)
		}
		if stepResult.Cause == result.ByStep {
			for _, ref := range stepResult.Written {
				c.stepSource[ref] = steps[0].Source
			}
			steps = steps[1:]
		}
	}
	return written, moved
}

// inUse returns the workloads that have pods, and the budgets.
func (c *checker) inUse() []kube.Ref {
	var refs []kube.Ref
	for _, pod := range c.Result.Pods {
		if !kube.IsFinished(pod.Object) && !kube.IsMirror(pod.Object) && (refs == nil || refs[len(refs)-1] != pod.Workload) {
			refs = append(refs, pod.Workload)
		}
	}
	for _, budget := range c.Cluster.Objects(kube.KindPodDisruptionBudget, "") {
		refs = append(refs, diagnose.BudgetRef(budget.(*policyv1.PodDisruptionBudget)))
	}
	return refs
}

func distinct[T comparable](items []T) []T {
	seen := make(map[T]bool, len(items))
	return slices.DeleteFunc(items, func(item T) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}

func setOf(refs []kube.Ref) map[kube.Ref]bool {
	set := make(map[kube.Ref]bool, len(refs))
	for _, ref := range refs {
		set[ref] = true
	}
	return set
}

// cached runs a search once for each question.
func (c *checker) cached(question string, search func() bool) bool {
	answer, known := c.answers[question]
	if !known {
		answer = search()
		c.answers[question] = answer
	}
	return answer
}

func runs(pod result.Pod) bool { return pod.Phase == v1.PodRunning && !pod.Terminating }

// runningPods returns them by workload.
func (c *checker) runningPods() map[kube.Ref][]*v1.Pod {
	pods := map[kube.Ref][]*v1.Pod{}
	var adjacent []*v1.Pod // replicas mostly follow each other
	for i, pod := range c.Result.Pods {
		if runs(pod) {
			adjacent = append(adjacent, pod.Object)
		}
		if i+1 == len(c.Result.Pods) || c.Result.Pods[i+1].Workload != pod.Workload {
			pods[pod.Workload], adjacent = append(pods[pod.Workload], adjacent...), adjacent[:0]
		}
	}
	return pods
}

// unhealthyWorkloads returns those with a problem or a pod that is not ready, which do not work even today.
func (c *checker) unhealthyWorkloads() map[kube.Ref]bool {
	unhealthy := map[kube.Ref]bool{}
	for _, pod := range c.Result.Pods {
		if !pod.Ready && !kube.IsFinished(pod.Object) {
			unhealthy[pod.Workload] = true
		}
	}
	for _, problem := range c.Result.Problems {
		unhealthy[problem.Object] = true
	}
	return unhealthy
}

// indexPods takes in the next pod of each subject too, so that a workload scaled to zero still counts.
func (c *checker) indexPods() *labelIndex[*v1.Pod] {
	pods := make([]*v1.Pod, 0, len(c.Result.Pods)+len(c.subjects))
	for _, pod := range c.Result.Pods {
		pods = append(pods, pod.Object)
	}
	for _, w := range c.subjects {
		pods = append(pods, w.pod)
	}
	return newLabelIndex(pods)
}

func (c *checker) distinctTaints() []v1.Taint {
	var taints []v1.Taint
	for _, node := range c.nodes().all {
		for _, taint := range node.Spec.Taints {
			taint.TimeAdded = nil
			taints = append(taints, taint)
		}
	}
	for _, pool := range c.Cluster.NodePools() {
		taints = slices.Concat(taints, pool.Taints, pool.StartupTaints)
	}
	return distinct(taints)
}

func (c *checker) groupTaints() map[string][]v1.Taint {
	byKey := map[string][]v1.Taint{}
	for _, taint := range c.taints() {
		byKey[taint.Key] = append(byKey[taint.Key], taint)
	}
	return byKey
}

// fileKey tells apart the objects of one line, as in JSON, and the versions of one object.
type fileKey struct {
	object kube.Ref
	source string
}

func (c *checker) indexFiles() map[fileKey]*manifest.Object {
	files := make(map[fileKey]*manifest.Object, len(c.Files))
	for i, file := range c.Files {
		if meta, ok := file.Value.(metav1.Object); ok {
			ref := kube.Ref{Kind: file.Value.GetObjectKind().GroupVersionKind().Kind, Namespace: meta.GetNamespace(), Name: meta.GetName()}
			if modelled, ok := kube.RefOf(meta); ok {
				ref = modelled
			}
			files[fileKey{ref, file.Source.String()}] = &c.Files[i]
		}
	}
	return files
}

// locate returns the line of a warning's field or, for an object that no file holds, of the step that wrote it.
func (c *checker) locate(f warning) string {
	source := c.Cluster.SourceOf(f.object)
	if file := c.files()[fileKey{f.object, source}]; file != nil && f.source == "" {
		return file.Locate(f.field).String()
	}
	return cmp.Or(f.source, source, c.stepSource[f.object])
}
