package sim

import (
	"hash/fnv"
	"maps"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/dump"
)

// revision is one version of a workload's template.
//
// A hash is worked out only when the template changes, and otherwise carried along. That is why a
// snapshot's workloads do not roll, although their hashes were made elsewhere from whole templates.
type revision struct {
	hash     string
	template *v1.PodTemplateSpec
}

// hashOf returns the hash that Kubernetes gives a template.
func hashOf(template *v1.PodTemplateSpec) string {
	hash := fnv.New32a()
	hash.Write([]byte(dump.ForHash(*template)))
	return rand.SafeEncodeString(strconv.FormatUint(uint64(hash.Sum32()), 10))
}

// sameTemplate reports whether two templates are equal but for the label that a Deployment adds.
func sameTemplate(a, b *v1.PodTemplateSpec) bool {
	return a == b || equality.Semantic.DeepEqual(withoutHash(a), withoutHash(b))
}

func withoutHash(template *v1.PodTemplateSpec) *v1.PodTemplateSpec {
	plain := *template
	plain.Labels = maps.Clone(template.Labels)
	delete(plain.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return &plain
}

// rolls reports whether workloads of the kind replace their pods when their template changes.
func rolls(kind string) bool {
	return kind == kindDeployment || kind == kindStatefulSet || kind == kindDaemonSet
}

// revise brings the revisions of a workload that is about to be stored up to date with its template.
func (c *Cluster) revise(o *object) {
	if !rolls(o.ref.Kind) {
		return
	}
	template := o.spec().template
	switch {
	case o.wanted.template == nil:
		o.wanted = c.revisionOf(o, template)
		o.settled = o.wanted
	case sameTemplate(o.wanted.template, template):
	case sameTemplate(o.settled.template, template) && o.ref.Kind != kindDeployment:
		o.wanted, o.rolling = o.settled, true
	default:
		o.wanted, o.rolling = c.revisionOf(o, template), true
	}
}

// revisionOf returns the revision for a template. A Deployment takes up a ReplicaSet that has it.
func (c *Cluster) revisionOf(o *object, template *v1.PodTemplateSpec) revision {
	for _, set := range c.replicaSetsOf(o.ref) {
		if sameTemplate(set.spec().template, template) {
			return revision{hashOfSet(set), template}
		}
	}
	hash := hashOf(template)
	if o.ref.Kind == kindStatefulSet {
		hash = o.ref.Name + "-" + hash
	}
	return revision{hash, template}
}

// hashOfSet returns what tells a ReplicaSet from the others of its Deployment.
func hashOfSet(set *object) string {
	if hash := set.spec().template.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; hash != "" {
		return hash
	}
	return set.ref.Name
}

// hashOfPod returns the hash of the revision that a workload's pod was made from.
func (c *Cluster) hashOfPod(p *pod) string {
	if set := c.get(p.owner); set != nil && set.ref.Kind == kindReplicaSet {
		return hashOfSet(set)
	}
	return p.revision()
}

// revisionLabels returns the label that a StatefulSet or DaemonSet gives the pods of a revision.
func revisionLabels(r revision) map[string]string {
	if r.hash == "" {
		return map[string]string{}
	}
	return map[string]string{appsv1.ControllerRevisionHashLabelKey: r.hash}
}

// finishRollout notes that all of a workload's pods are of its wanted revision, and available.
func (c *Cluster) finishRollout(o *object) {
	if o.rolling || o.settled.hash != o.wanted.hash {
		c.put(o, o.with(func(o *object) { o.settled, o.rolling = o.wanted, false }))
	}
}
