package report

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/answer"
	"github.com/berth-sched/berth/internal/analysis/whatif"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/result"
)

func (plan Plan) document() any {
	doc := answer.Plan{
		APIVersion: answer.APIVersion, Kind: "Plan", Summary: summarize(plan.Result),
		Pods:      podDocs(plan.Pods),
		Decisions: []answer.Decision{}, Evictions: []answer.Eviction{}, Steps: []answer.Step{}, Skipped: map[string]int{},
		Problems: each(plan.Problems, newProblemDoc),
		Warnings: each(plan.Warnings, newWarningDoc), Ignored: each(plan.Ignored, newWarningDoc),
		Injections: each(plan.Injections, newInjectionDoc),
		Workloads:  each(plan.Requests.Workloads, newRequestsChangeDoc),
		Headroom:   answer.HeadroomChange{Before: newHeadroomDoc(plan.Requests.Before), After: newHeadroomDoc(plan.Requests.After)},
	}
	doc.Modelled = each(plan.Modelled, func(ref kube.Ref) answer.ObjectRef {
		return answer.ObjectRef{Namespace: ref.Namespace, Object: ref.String()}
	})
	doc.NodesAdded = addedNodeDocs(plan.Steps)
	doc.Summary.NodesAdded, doc.Summary.AddedCostPerHour = len(doc.NodesAdded), costOfAll(result.NodesAdded(plan.Steps))
	doc.NotChecked = each(plan.notChecked(), newWarningDoc)
	doc.Summary.NotChecked = len(doc.NotChecked)
	for i, problem := range plan.Problems {
		doc.Problems[i].Cause, doc.Problems[i].LookAt = plan.Notes[problem].Cause, plan.Notes[problem].LookAt
		if best, ok := plan.Fixes[problem]; ok {
			doc.Problems[i].Fix = new(newFixDoc(best))
		}
	}
	for kind, count := range plan.Skipped {
		doc.Skipped[kind.Kind] += count
	}
	for _, stepResult := range plan.Steps {
		addStep(&doc, stepResult)
	}
	if plan.Survival != nil {
		doc.Survive = newSurvivalDoc(*plan.Survival)
	}
	doc.Release = newReleaseDoc(plan.Steps)
	if plan.Trials != nil {
		doc.Trials = newTrialsDoc(*plan.Trials)
	}
	return doc
}

func addStep(doc *answer.Plan, stepResult result.StepResult) {
	if stepResult.Cause == result.ByStep {
		doc.Steps = append(doc.Steps, answer.Step{
			Step: stepResult.Step, Seconds: stepResult.Took.Seconds(),
			Workloads: each(stepResult.Workloads, newChangeDoc),
			Events:    each(stepResult.Events, newEventDoc),
			Problems:  each(stepResult.Problems, newProblemDoc),
		})
	}
	for _, event := range stepResult.Events {
		switch event.Kind {
		case result.Placed:
			doc.Decisions = append(doc.Decisions, answer.Decision{Pod: qualified(event.Pod.Namespace, event.Pod.Name), Node: event.Node})
		case result.Evicted:
			event.Kind = ""
			doc.Evictions = append(doc.Evictions, answer.Eviction{Event: newEventDoc(event), Step: len(doc.Steps)})
		}
	}
}

func summarize(res *result.Result) answer.Summary {
	var counts whatif.PodCounts
	for _, pod := range res.Pods {
		counts.Add(pod)
	}
	sum := answer.Summary{Running: counts.Running, Pending: counts.Pending,
		Terminating: counts.Terminating, Failed: counts.Failed, Succeeded: counts.Succeeded}
	for _, stepResult := range res.Steps {
		for _, event := range stepResult.Events {
			if event.Kind == result.Evicted {
				sum.Evicted++
			}
		}
	}
	return sum
}

// podDocs leaves out the pods that have succeeded, which hold nothing and need nothing.
func podDocs(pods []result.Pod) []answer.Pod {
	docs := make([]answer.Pod, 0, len(pods))
	workload, name := kube.Ref{}, ""
	for i := range pods {
		pod := &pods[i]
		if pod.Workload != workload { // replicas follow each other
			workload, name = pod.Workload, owner(pod.Workload)
		}
		if pod.Phase != v1.PodSucceeded {
			docs = append(docs, answer.Pod{
				Namespace: pod.Object.Namespace, Name: pod.Object.Name, Owner: name,
				Phase: pod.Phase, Ready: pod.Ready, Terminating: pod.Terminating,
				Node: pod.Object.Spec.NodeName, Message: pod.Message, ScaleUp: newScaleUpDoc(pod.ScaleUp),
			})
		}
	}
	return docs
}

func newEventDoc(e result.Event) answer.Event {
	return answer.Event{Kind: string(e.Kind), Namespace: e.Pod.Namespace, Name: e.Pod.Name, Owner: owner(e.Workload),
		Node: e.Node, Reason: e.Reason, Detail: e.Detail, AfterSeconds: e.After.Seconds()}
}

func newChangeDoc(c result.WorkloadChange) answer.ReplicasChange {
	return answer.ReplicasChange{Namespace: c.Workload.Namespace, Object: c.Workload.String(),
		Before: answer.Replicas(c.Before), After: answer.Replicas(c.After), FewestReady: c.FewestReady}
}

func newProblemDoc(p result.Problem) answer.Problem {
	return answer.Problem{Kind: string(p.Kind), Namespace: p.Object.Namespace, Object: p.Object.String(), Message: p.Message, Source: p.Source}
}

func newWarningDoc(w result.Warning) answer.Warning {
	return answer.Warning{Code: w.Code, Namespace: w.Object.Namespace, Object: w.Object.String(), Message: w.Message, Source: w.Source}
}
