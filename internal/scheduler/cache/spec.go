package cache

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/nodedeclaredfeatures"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"
)

// A Spec is what scheduling reads of a pod, apart from its labels, controller and claims. It is parsed
// once for all pods that agree in it, and never modified.
//
// Whatever is read into it must be written by keyBuilder.spec, or different pods would share a Spec.
type Spec struct {
	Namespace    string
	Priority     int32
	MayPreempt   bool
	Requests     []Request // pods, CPU, memory, then the rest
	Ports        []HostPort
	Images       []string // one for each container and image volume
	Features     []string // that a node must declare
	Tolerations  *Tolerations
	NodeSelector map[string]string
	NodeAffinity NodeAffinity
	Terms        []*AffinityTerm // pod affinity and anti-affinity, required and preferred
	Spread       []SpreadConstraint

	// Observed is what the observers have appended to the key.
	Observed string

	// Err says why a selector could not be parsed. Such a pod cannot be placed.
	Err error

	key    string
	serial uint64
	pods   int // tracked pods that have this spec
	refs   int // those pods, and shapes
}

// Shared reports whether more than one pod has the spec.
func (s *Spec) Shared() bool { return s.pods > 1 }

// A HostPort is a port of the node that a pod takes.
type HostPort struct {
	Protocol v1.Protocol
	IP       string // AnyIP if the pod names none
	Port     int32
}

// AnyIP is the address that stands for all of a node's addresses.
const AnyIP = "0.0.0.0"

// A SpreadConstraint is a topology spread constraint, with its defaults filled in.
type SpreadConstraint struct {
	Hard          bool
	Key           string
	MaxSkew       int32
	MinDomains    int32
	HonorAffinity bool
	HonorTaints   bool
	Selector      labels.Selector // with the pod's values for matchLabelKeys
}

func (c *Cache) holdSpec(pod *v1.Pod, targeted bool) *Spec {
	features := c.requiredFeatures(pod)
	own := c.key.spec(pod, targeted, features)
	key := c.observedKey(own, pod)
	s := c.specs[string(key)]
	if s == nil {
		c.serial++
		s = &Spec{key: string(key), serial: c.serial, Features: features}
		s.Observed = s.key[len(own):]
		c.parseSpec(s, pod, targeted)
		c.specs[s.key] = s
	}
	s.refs++
	return s
}

func (c *Cache) releaseSpec(s *Spec) {
	s.refs--
	if s.refs > 0 {
		return
	}
	delete(c.specs, s.key)
	c.releaseTolerations(s.Tolerations)
	for _, r := range s.Requests {
		c.releaseColumn(r.Column)
	}
	for _, t := range s.Terms {
		c.releaseTerm(t)
	}
}

func (c *Cache) parseSpec(s *Spec, pod *v1.Pod, targeted bool) {
	s.Namespace = pod.Namespace
	s.Priority = corev1helpers.PodPriority(pod)
	s.MayPreempt = mayPreempt(pod)
	s.Requests = c.holdRequests(pod)
	s.Ports = appendHostPorts(nil, pod)
	for _, image := range appendImages(nil, pod) {
		s.Images = append(s.Images, withDefaultTag(image))
	}
	s.Tolerations = c.holdTolerations(pod.Spec.Tolerations)
	if len(pod.Spec.NodeSelector) > 0 {
		s.NodeSelector = pod.Spec.NodeSelector
	}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		s.NodeAffinity = parseNodeAffinity(affinity.NodeAffinity, targeted)
	}
	var termsErr, spreadErr error
	s.Terms, termsErr = c.holdTerms(pod)
	s.Spread, spreadErr = parseConstraints(pod)
	s.Err = errors.Join(termsErr, spreadErr)
}

func mayPreempt(pod *v1.Pod) bool {
	return ptr.Deref(pod.Spec.PreemptionPolicy, v1.PreemptLowerPriority) != v1.PreemptNever
}

func isSidecar(c *v1.Container) bool {
	return ptr.Deref(c.RestartPolicy, "") == v1.ContainerRestartPolicyAlways
}

// appendHostPorts appends the ports that the pod uses for as long as it runs.
//
// Upstream: pkg/scheduler/util.GetHostPorts
func appendHostPorts(ports []HostPort, pod *v1.Pod) []HostPort {
	collect := func(c *v1.Container) {
		for _, p := range c.Ports {
			if p.HostPort > 0 {
				ports = append(ports, HostPort{cmp.Or(p.Protocol, v1.ProtocolTCP), cmp.Or(p.HostIP, AnyIP), p.HostPort})
			}
		}
	}
	for i := range pod.Spec.InitContainers {
		if c := &pod.Spec.InitContainers[i]; isSidecar(c) {
			collect(c)
		}
	}
	for i := range pod.Spec.Containers {
		collect(&pod.Spec.Containers[i])
	}
	return ports
}

func appendImages(images []string, pod *v1.Pod) []string {
	for i := range pod.Spec.InitContainers {
		images = append(images, pod.Spec.InitContainers[i].Image)
	}
	for i := range pod.Spec.Containers {
		images = append(images, pod.Spec.Containers[i].Image)
	}
	for i := range pod.Spec.Volumes {
		if source := pod.Spec.Volumes[i].Image; source != nil {
			images = append(images, source.Reference)
		}
	}
	return images
}

// withDefaultTag adds ":latest" to an image name that has no tag.
//
// Upstream: pkg/scheduler/framework/plugins/imagelocality.normalizedImageName
func withDefaultTag(image string) string {
	if strings.Contains(image[strings.LastIndexByte(image, '/')+1:], ":") {
		return image
	}
	return image + ":latest"
}

func (c *Cache) requiredFeatures(pod *v1.Pod) []string {
	framework := nodedeclaredfeatures.DefaultFramework
	c.podInfo.Spec = &pod.Spec
	// The only error is for a nil version.
	required, _ := framework.InferForPodScheduling(&c.podInfo, c.kubeVersion)
	if required.IsEmpty() {
		return nil
	}
	// The only error is for a set that another framework made.
	names, _ := framework.Unmap(required)
	return names
}

// parseConstraints merges the pod's values for matchLabelKeys into each constraint's selector.
//
// Upstream: pkg/scheduler/framework/plugins/podtopologyspread.PodTopologySpread.filterTopologySpreadConstraints
func parseConstraints(pod *v1.Pod) ([]SpreadConstraint, error) {
	var constraints []SpreadConstraint
	for i, c := range pod.Spec.TopologySpreadConstraints {
		selector, err := parseSelector(c.LabelSelector)
		if err != nil {
			return nil, fmt.Errorf("topology spread constraint %d: %w", i, err)
		}
		own := labels.Set{}
		for _, key := range c.MatchLabelKeys {
			if value, ok := pod.Labels[key]; ok {
				own[key] = value
			}
		}
		if len(own) > 0 {
			selector = And(selector, labels.SelectorFromValidatedSet(own))
		}
		constraints = append(constraints, NewSpreadConstraint(c, selector))
	}
	return constraints, nil
}

// NewSpreadConstraint fills in a constraint's defaults, and gives it a selector in place of its own.
func NewSpreadConstraint(c v1.TopologySpreadConstraint, selector labels.Selector) SpreadConstraint {
	return SpreadConstraint{
		Hard:          c.WhenUnsatisfiable == v1.DoNotSchedule,
		Key:           c.TopologyKey,
		MaxSkew:       c.MaxSkew,
		MinDomains:    ptr.Deref(c.MinDomains, 1),
		HonorAffinity: ptr.Deref(c.NodeAffinityPolicy, v1.NodeInclusionPolicyHonor) == v1.NodeInclusionPolicyHonor,
		HonorTaints:   ptr.Deref(c.NodeTaintsPolicy, v1.NodeInclusionPolicyIgnore) == v1.NodeInclusionPolicyHonor,
		Selector:      selector,
	}
}
