package explain

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/analysis/diagnose"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/podgroup"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/admission"
	"github.com/berth-sched/berth/internal/sim/result"
	"github.com/berth-sched/berth/internal/util/suggest"
)

// An Explanation is a pod's diagnosis, and the words for it.
type Explanation struct {
	diagnose.Diagnosis
	Analysis
	// AskedNode is the node that was asked about, or "".
	AskedNode string
	Warnings  []result.Warning
	// Injections are what admission is taken to add to the workload's new pods.
	Injections []result.Injection

	// waitsWith is the PodGroup of a pod that is explained only briefly.
	waitsWith kube.Ref
	// private is [CauseOptions.Private].
	private bool
	// schedulers are those that the cluster has, and addsTolerations says that it runs ExtendedResourceToleration.
	schedulers      []string
	addsTolerations bool
}

// Question asks about a pod, or about a workload's first unplaced pod or else its next one.
type Question struct {
	Subject kube.Ref
	// Node, unless empty, asks why the pod does not go there.
	Node string

	// preempting is how things stood when the subject preempted others. Once
	// its victims have gone, nothing shows that it had to.
	preempting *engine.Explanation
	// brief leaves out all of a pod's Analysis but LookAt, as the rest goes through every node several times.
	brief bool
}

// BeforePreempting must be called whenever a pod of the cluster is about to preempt others.
func (q *Question) BeforePreempting(c *sim.Cluster, pod *v1.Pod) {
	if q.Subject == diagnose.PodRef(pod) {
		then := c.Engine().Explain(pod)
		q.preempting = &then
	}
}

// Answer explains the subject in the cluster as it stands. The error wraps
// [sim.ErrNotFound] if the subject neither exists nor was rejected.
// A workload that is held up is explained by what holds it up, for which the cluster may have to settle.
func (q *Question) Answer(c *sim.Cluster) (Explanation, error) {
	answer, err := q.answer(c)
	if err != nil || q.Subject.Kind == kube.KindPod {
		return answer, err
	}
	return aboutRollout(c, answer)
}

func (q *Question) answer(c *sim.Cluster) (Explanation, error) {
	answer := Explanation{Diagnosis: diagnose.Diagnosis{Asked: q.Subject, Workload: q.Subject}, AskedNode: q.Node}
	answer.schedulers, answer.addsTolerations = c.SchedulerNames(), c.HasAdmissionPlugin(admission.ExtendedResourceToleration)
	if q.Node != "" && c.Node(q.Node) == nil {
		return answer, fmt.Errorf("there is no node %q%s", q.Node, suggest.Hint(q.Node, nodeNames(c)))
	}
	if key, isGroup := podgroup.KeyFor(q.Subject); isGroup {
		return answerForGroup(c, answer, key)
	}
	pod, err := c.Subject(q.Subject)
	if err != nil {
		if rejection := findRejection(c, q.Subject, err); rejection != nil {
			return explainRejection(c, q.Subject, rejection), nil
		}
		return answer, err
	}
	if pod.Spec.NodeName != "" && q.Subject.Kind != kube.KindPod {
		if rejection := c.WorkloadStatus(q.Subject).Err; admission.ByKubelet(rejection) {
			return explainRejection(c, q.Subject, rejection), nil
		}
	}
	// The next pod of a Deployment may be of a ReplicaSet that does not exist yet, and so leads to no owner.
	if workload := c.WorkloadOf(pod); q.Subject.Kind == kube.KindPod || c.Object(workload) != nil {
		answer.Workload = workload
	}
	answer.Obstacle, answer.Warnings = diagnose.Obstacle(c, pod), diagnose.Warnings(c, q.Subject, pod)
	if key, inGroup := c.Engine().GroupOf(pod); inGroup && answer.Obstacle == "" && !kube.IsFinished(pod) {
		return explainGroup(c, answer, key, pod), nil
	}
	if then := q.preempting; then != nil && then.Pod.UID == pod.UID && then.Nominated == pod.Spec.NodeName {
		answer.Explanation = *then
	} else {
		answer.Explanation = c.Engine().Explain(pod)
	}
	answer.askAutoscalers(c)
	if x := (explainer{answer, c}); q.brief {
		answer.LookAt = x.lookAt()
	} else {
		answer.Analysis = x.analyze()
	}
	return answer, nil
}

func nodeNames(c diagnose.View) []string {
	var names []string
	for _, node := range c.Nodes() {
		names = append(names, node.Name)
	}
	return names
}
