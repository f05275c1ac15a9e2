package snapshot

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
)

// The replicas of one template have the same labels, owners and spec, but for the node. Those common fields are
// decoded, stripped and defaulted once for each text that they have, in a pod that has nothing else: the model.

// A model is such a pod.
type model struct {
	*v1.Pod
	// statuses are those of the containers of the replica that was decoded last, which the next is likely to have too.
	statuses atomic.Pointer[containerStatuses]
}

type containerStatuses struct{ regular, init []v1.ContainerStatus }

// A replica is a pod with what it shares with others. Nothing may write to that through the pod.
type replica struct {
	pod, model *v1.Pod
	statuses   *containerStatuses
}

// share gives the pod the fields of its model, and its statuses.
func (r replica) share() {
	node := r.pod.Spec.NodeName
	r.pod.Labels, r.pod.OwnerReferences, r.pod.Spec = r.model.Labels, r.model.OwnerReferences, r.model.Spec
	r.pod.Spec.NodeName = node
	r.pod.Status.ContainerStatuses, r.pod.Status.InitContainerStatuses = r.statuses.regular, r.statuses.init
}

// sharedStatuses returns a copy of some statuses, which may be an earlier one.
func (m *model) sharedStatuses(own *containerStatuses) *containerStatuses {
	last := m.statuses.Load()
	if last == nil || !slices.EqualFunc(last.regular, own.regular, sameKeptStatus) || !slices.EqualFunc(last.init, own.init, sameKeptStatus) {
		last = &containerStatuses{slices.Clone(own.regular), slices.Clone(own.init)}
		m.statuses.Store(last)
	}
	return last
}

// A replicaDecoder decodes the pods of one file that need no digest. It is safe for concurrent use.
type replicaDecoder struct {
	snapshot *Snapshot
	options  json.Options
	models   memo[*model]
	// resources are those in the pods' statuses.
	resources memo[v1.ResourceList]
}

func newReplicaDecoder(s *Snapshot) *replicaDecoder {
	d := &replicaDecoder{snapshot: s}
	d.options = manifest.Lenient(bulkyParts, json.UnmarshalFunc(d.unmarshalResources))
	return d
}

// decode returns a prepared pod and its model, unless the pod has a fault or must be decoded whole, as one that may have been applied is for its digest.
func (d *replicaDecoder) decode(kind *kube.Kind, text []byte) (_ decoded, ok bool) {
	parts := spareParts.Get().(*podParts)
	defer spareParts.Put(parts)
	parts.reset()
	if json.Unmarshal(text, parts, d.options) != nil || parts.Metadata.Name == "" || metav1.HasAnnotation(parts.Metadata.ObjectMeta, v1.LastAppliedConfigAnnotation) {
		return decoded{}, false
	}
	common, err := d.models.get(parts.commonText(), func(text []byte) (*model, error) { return d.decodeModel(kind, text) })
	if err != nil || common == nil || parts.Metadata.ManagedFields.present && len(common.OwnerReferences) == 0 {
		return decoded{}, false
	}
	pod := &v1.Pod{ObjectMeta: parts.Metadata.ObjectMeta, Spec: v1.PodSpec{NodeName: parts.Spec.NodeName}, Status: parts.Status.PodStatus}
	pod.Status.Conditions = slices.Clone(slices.DeleteFunc(parts.Status.Conditions, Routine))
	pod.OwnerReferences = common.OwnerReferences // they decide which annotations are kept
	stripped := Digest(pod) != ""
	d.snapshot.strip(kind, pod) // defaulting its own fields would only round their resources, as unmarshalResources has
	d.snapshot.shared.share(pod)
	r := replica{pod, common.Pod, common.sharedStatuses(parts.keptStatuses())}
	r.share()
	return decoded{object: pod, replica: r, stripped: stripped}, true
}

// decodeModel returns nil if the name of a token's volume is in a field that is kept, as the text has lost that name.
func (d *replicaDecoder) decodeModel(kind *kube.Kind, text []byte) (*model, error) {
	m := &model{Pod: &v1.Pod{}}
	if err := json.Unmarshal(text, m.Pod, skipBulky); err != nil {
		return nil, err
	}
	d.snapshot.prepare(kind, m.Pod)
	if !bytes.Contains(text, tokenVolumePrefix) {
		return m, nil
	}
	kept, err := m.Marshal()
	if bytes.Contains(kept, tokenVolumePrefix) {
		return nil, err
	}
	return m, err
}

func (d *replicaDecoder) unmarshalResources(text []byte, into *v1.ResourceList) (err error) {
	*into, err = d.resources.get(text, func(text []byte) (list v1.ResourceList, err error) {
		err = json.Unmarshal(text, &list, lenient)
		for name, quantity := range list { // or else defaulting would write to the list once it is shared
			quantity.RoundUp(resource.Milli)
			list[name] = quantity
		}
		return list, err
	})
	return err
}

// podParts is a pod whose common fields are still text. Its slices are used again for the next pod.
type podParts struct {
	Metadata struct {
		metav1.ObjectMeta
		Labels          jsontext.Value `json:"labels"`
		OwnerReferences jsontext.Value `json:"ownerReferences"`
		ManagedFields   dropped        `json:"managedFields"`
	} `json:"metadata"`
	Spec struct {
		NodeName string         `json:"nodeName"`
		Others   jsontext.Value `json:",embed"` //nolint:staticcheck // the option is of JSON v2
	} `json:"spec"`
	Status struct {
		v1.PodStatus
		Conditions            []v1.PodCondition `json:"conditions"`
		ContainerStatuses     []containerStatus `json:"containerStatuses"`
		InitContainerStatuses []containerStatus `json:"initContainerStatuses"`
		PodIP                 dropped           `json:"podIP"`
	} `json:"status"`
	kept containerStatuses

	text []byte
}

type containerStatus struct {
	v1.ContainerStatus
	Image       dropped `json:"image"`
	ImageID     dropped `json:"imageID"`
	ContainerID dropped `json:"containerID"`
}

// dropped hides a field that is not kept, so that its text takes no memory.
type dropped struct{ present bool }

func (d *dropped) UnmarshalJSON([]byte) error {
	d.present = true
	return nil
}

// keptStatuses trims the containers' statuses. The result is good until the parts are reset.
func (p *podParts) keptStatuses() *containerStatuses {
	trim := func(buffer []v1.ContainerStatus, statuses []containerStatus) []v1.ContainerStatus {
		if len(statuses) == 0 {
			return nil
		}
		buffer = buffer[:0]
		for i := range statuses {
			kept, _ := keptContainerStatus(statuses[i].ContainerStatus)
			buffer = append(buffer, kept)
		}
		return buffer
	}
	p.kept = containerStatuses{trim(p.kept.regular, p.Status.ContainerStatuses), trim(p.kept.init, p.Status.InitContainerStatuses)}
	return &p.kept
}

var spareParts = sync.Pool{New: func() any { return new(podParts) }}

func (p *podParts) reset() {
	m := &p.Metadata
	m.ObjectMeta, m.Labels, m.OwnerReferences = metav1.ObjectMeta{}, append(m.Labels[:0], "null"...), append(m.OwnerReferences[:0], "null"...)
	m.ManagedFields, p.Spec.NodeName, p.Spec.Others = dropped{}, "", append(p.Spec.Others[:0], "{}"...)
	s := &p.Status
	s.PodStatus, s.Conditions, s.ContainerStatuses, s.InitContainerStatuses = v1.PodStatus{}, s.Conditions[:0], s.ContainerStatuses[:0], s.InitContainerStatuses[:0]
}

// tokenVolumePrefix starts the name of the volume that the API server gives to nearly every pod, and that is not kept.
// Five random characters follow it.
//
// Upstream: plugin/pkg/admission/serviceaccount.ServiceAccountVolumeName
var tokenVolumePrefix = []byte("kube-api-access-")

// commonText returns the common fields as a pod's JSON, in which the token's volume has the same name for all pods.
func (p *podParts) commonText() []byte {
	p.text = append(append(p.text[:0], `{"metadata":{"labels":`...), p.Metadata.Labels...)
	p.text = append(append(p.text, `,"ownerReferences":`...), p.Metadata.OwnerReferences...)
	p.text = append(append(append(p.text, `},"spec":`...), p.Spec.Others...), '}')
	for rest := p.text; len(rest) > 0; {
		_, rest, _ = bytes.Cut(rest, tokenVolumePrefix)
		if bytes.IndexAny(rest, `"\`) == generatedSuffix {
			copy(rest, "xxxxx")
		}
	}
	return p.text
}

// A memo remembers what texts decode to. It is safe for concurrent use.
type memo[T any] struct {
	lock   sync.RWMutex
	values map[string]T
	size   int // of the texts together
}

// maxMemoSize is the size at which a memo starts again. A cluster lists replicas together, so little is lost.
const maxMemoSize = 16 << 20

func (m *memo[T]) get(text []byte, decode func([]byte) (T, error)) (T, error) {
	m.lock.RLock()
	value, known := m.values[string(text)]
	m.lock.RUnlock()
	if known {
		return value, nil
	}
	value, err := decode(text)
	if err != nil {
		return value, err
	}
	m.lock.Lock()
	defer m.lock.Unlock()
	if m.values == nil || m.size > maxMemoSize {
		m.values, m.size = map[string]T{}, 0
	}
	m.values[string(text)], m.size = value, m.size+len(text)
	return value, nil
}
