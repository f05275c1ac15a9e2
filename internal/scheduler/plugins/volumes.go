package plugins

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
	"github.com/berth-sched/berth/internal/scheduler/volumes"
)

// This file holds what the four plugins about volumes share.

// refuseAll refuses the nodes one by one, for a plugin whose PreFilter the profile does not run.
func refuseAll(cc *framework.Compiler, why framework.Reason) {
	cc.AllowOnly(cc.Cluster.NoNodes(), why.Cause, func(_ *cache.Node, reason *framework.Reason) { *reason = why })
}

// listNodesIn is like nodesIn, with an answer that the cache keeps.
func listNodesIn(cc *framework.Compiler, r *volumes.NodeAffinity) []nodeset.ID {
	return cc.Cluster.NodesMatching(r, func(r *volumes.NodeAffinity) nodeset.Set { return nodesIn(cc, r) })
}

// nodesIn returns the nodes that match the node affinity of some storage, which may be nil.
func nodesIn(cc *framework.Compiler, r *volumes.NodeAffinity) nodeset.Set {
	if r == nil {
		return cc.All
	}
	_, nodes := compileNodeTerms(cc, r.Terms, r.Errs)
	return nodes
}

// whyNotIn says why a node does not match the node affinity of some storage, in words that follow its name.
func whyNotIn(cc *framework.Compiler, r *volumes.NodeAffinity, n *cache.Node) string {
	if len(r.Terms) == 0 {
		return "has no terms, and so matches no node"
	}
	terms, _ := compileNodeTerms(cc, r.Terms, r.Errs)
	texts := make([]string, len(terms))
	for i, term := range terms {
		texts[i] = term.mismatch(n)
	}
	return strings.Join(texts, "; or ")
}

// nameClaimIn puts a claim of the pod that is being explained into a reason, and names it.
func nameClaimIn(cc *framework.Compiler, mount int, reason *framework.Reason) string {
	reason.Claim = cc.Explaining.Mounts()[mount].Claim.Name.Name
	return "claim " + reason.Claim
}

// nameVolumeIn is like nameClaimIn, and names the claim's volume too.
func nameVolumeIn(cc *framework.Compiler, mount int, reason *framework.Reason) string {
	return fmt.Sprintf("volume %s of %s", cc.Explaining.Mounts()[mount].Claim.Object.Spec.VolumeName, nameClaimIn(cc, mount, reason))
}

// podsOnNode returns a node's pods and then its nominated pods, the most important first.
func podsOnNode(n *cache.Node) []*cache.Pod {
	return slices.Concat(n.Pods(), slices.SortedFunc(slices.Values(n.NominatedPods), cache.CompareImportance))
}

// uncheckedVolumes names the volumes of a pod that the plugins leave out.
func uncheckedVolumes(c *cache.Cache, pod *v1.Pod) (needs []string) {
	for i := range pod.Spec.Volumes {
		if need := uncheckedVolume(c, pod, &pod.Spec.Volumes[i]); need != "" {
			needs = append(needs, need)
		}
	}
	return needs
}

// uncheckedVolume says why the plugins leave out a volume of a pod, or returns "" if they do not.
func uncheckedVolume(c *cache.Cache, pod *v1.Pod, v *v1.Volume) string {
	if name, isClaim := volumes.ClaimName(pod, v); isClaim {
		switch claim := c.Volumes.Claim(pod.Namespace, name); {
		case claim == nil:
		case claim.Unchecked != "":
			return fmt.Sprintf("volume claim %q (%s)", name, claim.Unchecked)
		case claim.Volume() != nil && claim.Volume().Err != nil:
			return fmt.Sprintf("volume claim %q (%v)", name, claim.Volume().Err)
		}
	} else if volumes.IsInlineDisk(v) {
		if _, err := volumes.InlineDisk(pod, v); err != nil {
			return fmt.Sprintf("disk %q (%v)", v.Name, err)
		}
	}
	return ""
}
