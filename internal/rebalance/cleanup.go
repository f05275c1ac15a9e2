package rebalance

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/rebalance/policy"
)

// A cleanUp finds pods to end, wherever they are. Its test says what is wrong with one, or is "".
type cleanUp struct {
	code Code
	test func(obj *v1.Pod, age time.Duration) string
}

// suspects takes the oldest first.
func (s cleanUp) suspects(p *planner) iter.Seq[*pod] {
	pods := slices.DeleteFunc(slices.Clone(p.pods), func(q *pod) bool { return q.moved || len(s.faults(p, q)) == 0 })
	slices.SortStableFunc(pods, func(a, b *pod) int {
		if order := compareFlags(a.reluctant, b.reluctant); order != 0 {
			return order
		}
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	return slices.Values(pods)
}

func (s cleanUp) faults(p *planner, q *pod) []fault {
	var age time.Duration // a pod of unknown age is never old
	if !q.CreationTimestamp.IsZero() {
		age = p.now.Sub(q.CreationTimestamp.Time)
	}
	if text := s.test(q.Pod, age); text != "" {
		return []fault{{code: s.code, text: text}}
	}
	return nil
}

// seconds stops short of overflowing, which would make every pod old.
func seconds(n uint) time.Duration { return time.Duration(min(n, math.MaxUint32)) * time.Second }

func tooOld(args *policy.LifeTime) cleanUp {
	limit := seconds(*args.MaxSeconds)
	text := fmt.Sprintf("it is older than %s", limit)
	return cleanUp{Age, func(obj *v1.Pod, age time.Duration) string {
		if age <= limit || !inState(obj, args.States, statuses(obj, args.InitContainers, args.EphemeralContainers)) {
			return ""
		}
		return text
	}}
}

func restarting(args *policy.Restarts) cleanUp {
	return cleanUp{Restarts, func(obj *v1.Pod, _ time.Duration) string {
		containers, restarts := statuses(obj, args.InitContainers, false), int64(0)
		for i := range containers {
			restarts += int64(containers[i].RestartCount)
		}
		if restarts < int64(args.Threshold) || !inState(obj, args.States, containers) {
			return ""
		}
		return fmt.Sprintf("its restarts, %d, have reached the threshold of %d", restarts, args.Threshold)
	}}
}

func failed(args *policy.Failed) cleanUp {
	return cleanUp{Failure, func(obj *v1.Pod, age time.Duration) string {
		if obj.Status.Phase != v1.PodFailed || max(age, 0) < seconds(*args.MinSeconds) {
			return ""
		}
		reasons, codes := []string{obj.Status.Reason}, []int32(nil)
		for _, status := range statuses(obj, args.InitContainers, false) {
			if waiting := status.State.Waiting; waiting != nil {
				reasons = append(reasons, waiting.Reason)
			}
			if ended := status.State.Terminated; ended != nil {
				reasons, codes = append(reasons, ended.Reason), append(codes, ended.ExitCode)
			}
		}
		if !anyWanted(reasons, args.Reasons) || !anyWanted(codes, args.ExitCodes) {
			return ""
		}
		return "it has failed"
	}}
}

// statuses returns those of a pod's containers. The slice must not be written to.
func statuses(obj *v1.Pod, init, ephemeral bool) []v1.ContainerStatus {
	all := slices.Clip(obj.Status.ContainerStatuses)
	if init {
		all = append(all, obj.Status.InitContainerStatuses...)
	}
	if ephemeral {
		all = append(all, obj.Status.EphemeralContainerStatuses...)
	}
	return all
}

// inState reports whether a pod's phase or reason, or what one of the containers waits for, is among the states.
func inState(obj *v1.Pod, states []string, containers []v1.ContainerStatus) bool {
	has := []string{string(obj.Status.Phase), obj.Status.Reason}
	for i := range containers {
		if waiting := containers[i].State.Waiting; waiting != nil {
			has = append(has, waiting.Reason)
		}
	}
	return anyWanted(has, states)
}

// anyWanted reports whether one of the values is wanted. If none is named, all are.
func anyWanted[T comparable](values, wanted []T) bool {
	return len(wanted) == 0 || slices.ContainsFunc(values, func(value T) bool { return slices.Contains(wanted, value) })
}
