package differential

import (
	"bytes"
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
)

// rollouts holds, for each workload, the template that it last finished rolling
// out or was created with. It is nil from when a rollout is found stuck until it
// finishes, since going back to the old template is a rollout too.
type rollouts map[types.UID]*v1.PodTemplateSpec

type rolled struct {
	uid      types.UID
	name     string
	template *v1.PodTemplateSpec
	byHand   bool // its owner has asked that it does not roll
}

func (s *state) rolledWorkloads() []rolled {
	var all []rolled
	for _, w := range s.deployments {
		all = append(all, rolled{w.UID, "Deployment/" + w.Name, &w.Spec.Template, w.Spec.Paused})
	}
	for _, w := range s.statefulSets {
		all = append(all, rolled{w.UID, "StatefulSet/" + w.Name, &w.Spec.Template, w.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType})
	}
	for _, w := range s.daemonSets {
		all = append(all, rolled{w.UID, "DaemonSet/" + w.Name, &w.Spec.Template, w.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType})
	}
	return all
}

// stuckRollouts returns the rollouts for which `kubectl rollout status` still waits.
func (c *cluster) stuckRollouts(ctx context.Context, now *state) ([]fact, error) {
	var troubles []fact
	for _, w := range now.rolledWorkloads() {
		settled, known := c.rollouts[w.uid]
		if !known {
			c.rollouts[w.uid] = w.template
		}
		if !known || w.byHand || equality.Semantic.DeepEqual(settled, w.template) {
			continue
		}
		out, err := c.Kubectl(ctx, "rollout", "status", "--watch=false", w.name).CombinedOutput()
		if err != nil {
			return nil, fmt.Errorf("the rollout of %s: %w\n%s", w.name, err, out)
		}
		c.rollouts[w.uid] = w.template
		if bytes.HasPrefix(out, []byte("Waiting")) {
			c.rollouts[w.uid] = nil
			troubles = append(troubles, fact{w.name, stuck})
		}
	}
	return troubles, nil
}
