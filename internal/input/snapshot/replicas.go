package snapshot

import (
	"bytes"
	"cmp"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
)

// The replicas of one template are the same but for ownFields. The rest is decoded, stripped and defaulted once
// for each text that it has, as a pod of its own: the model. So is each status, which fewer pods have in common.

// A replica is a pod with what it shares with others. Nothing may write to that through the pod.
type replica struct {
	pod, model *v1.Pod
	status     *modelStatus
}

// A modelStatus is a status without its times, in a pod that has nothing else.
type modelStatus struct {
	v1.Pod
	// conditionIndexes says where each of the conditions that are kept was among all.
	conditionIndexes []int
}

// share gives the pod its models' labels, owners, finalizers, spec and status. It keeps its node, start time and conditions.
func (r replica) share() {
	pod := r.pod
	node, startTime, conditions := pod.Spec.NodeName, pod.Status.StartTime, pod.Status.Conditions
	pod.Labels, pod.OwnerReferences, pod.Finalizers = r.model.Labels, r.model.OwnerReferences, r.model.Finalizers
	pod.Spec, pod.Status = r.model.Spec, r.status.Status
	pod.Spec.NodeName, pod.Status.StartTime, pod.Status.Conditions = node, startTime, conditions
}

// A replicaDecoder decodes the pods of one file that need no digest. It is safe for concurrent use.
type replicaDecoder struct {
	snapshot  *Snapshot
	models    memo[*v1.Pod]
	statuses  memo[*modelStatus]
	nodeNames memo[string]

	lock sync.Mutex
	// unused is the rest of a block of pods.
	unused []v1.Pod
}

// newPod allocates pods in blocks, since the runtime would round each up by a tenth, and they are half of a cluster's memory.
func (d *replicaDecoder) newPod() (pod *v1.Pod) {
	const blockSize = 256
	d.lock.Lock()
	defer d.lock.Unlock()
	if len(d.unused) == 0 {
		d.unused = make([]v1.Pod, blockSize)
	}
	pod, d.unused = &d.unused[0], d.unused[1:]
	return pod
}

var spareTexts = sync.Pool{New: func() any { return new(podText) }}

// decode returns a prepared pod and its model, unless the pod has a fault or must be decoded whole, as one that may have been applied is for its digest.
func (d *replicaDecoder) decode(kind *kube.Kind, source []byte) (_ decoded, ok bool) {
	text := spareTexts.Get().(*podText)
	defer spareTexts.Put(text)
	if text.divide(source) != nil {
		return decoded{}, false
	}
	model, err := d.models.get(text.common, func(text []byte) (*v1.Pod, error) { return d.decodeModel(kind, text) })
	if err != nil || model == nil || len(text.own[partManagedFields]) > 0 && len(model.OwnerReferences) == 0 {
		return decoded{}, false
	}
	status, err := d.statuses.get(text.own[partStatus], func(text []byte) (*modelStatus, error) { return d.decodeStatus(kind, text) })
	if err != nil {
		return decoded{}, false
	}
	annotations, err := decodeAnnotations(text.own[partAnnotations])
	if _, applied := annotations[v1.LastAppliedConfigAnnotation]; applied || err != nil {
		return decoded{}, false
	}
	pod := d.newPod()
	pod.TypeMeta, pod.ObjectMeta = model.TypeMeta, model.ObjectMeta
	if d.decodeOwn(text, pod, status) != nil || pod.Name == "" {
		return decoded{}, false
	}
	result := decoded{object: pod, replica: replica{pod, model, status}}
	if len(annotations) > 0 {
		pod.Annotations = annotations
		result.stripped = Digest(pod) != ""
		d.snapshot.strip(kind, pod)
		pod.Annotations = d.snapshot.shared.text.get(pod.Annotations)
	}
	result.replica.share()
	return result, true
}

// skipBulky does not build the bulky parts of a spec that Trim would drop.
var skipBulky = manifest.Lenient(
	skip[[]v1.EnvVar](),
	skip[[]v1.EnvFromSource](),
	skip[v1.ProjectedVolumeSource](), // not the pointer: a volume with no source is an emptyDir
)

func skip[T any]() *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, _ *T) error {
		_, err := decoder.ReadValue()
		return err
	})
}

// decodeModel returns nil if the name of a token's volume is in a field that is kept, as the text has lost that name.
func (d *replicaDecoder) decodeModel(kind *kube.Kind, text []byte) (*v1.Pod, error) {
	model := &v1.Pod{}
	if err := json.Unmarshal(text, model, skipBulky); err != nil {
		return nil, err
	}
	d.snapshot.prepare(kind, model)
	if !bytes.Contains(text, tokenVolumePrefix) {
		return model, nil
	}
	kept, err := model.Marshal()
	if bytes.Contains(kept, tokenVolumePrefix) {
		return nil, err
	}
	return model, err
}

func (d *replicaDecoder) decodeStatus(kind *kube.Kind, text []byte) (*modelStatus, error) {
	s := &modelStatus{}
	if len(text) == 0 {
		return s, nil
	}
	if err := json.Unmarshal(text, &s.Status, lenient); err != nil {
		return nil, err
	}
	for i, condition := range s.Status.Conditions {
		if _, kept := keptCondition(condition); kept {
			s.conditionIndexes = append(s.conditionIndexes, i)
		}
	}
	d.snapshot.prepare(kind, &s.Pod)
	return s, nil
}

func decodeAnnotations(text []byte) (map[string]string, error) {
	if isNull(text) {
		return nil, nil
	}
	var annotations map[string]string
	err := json.Unmarshal(text, &annotations, lenient)
	return annotations, err
}

// decodeOwn gives a pod its names, times and conditions.
func (d *replicaDecoder) decodeOwn(text *podText, pod *v1.Pod, status *modelStatus) error {
	var failed error
	check := func(value string, err error) string {
		failed = cmp.Or(failed, err)
		return value
	}
	timeOf := func(text []byte) (t metav1.Time) {
		if len(text) > 0 { // metav1 would make a JSON decoder for each time
			failed = cmp.Or(failed, t.Time.UnmarshalJSON(text))
		}
		if !t.IsZero() {
			t.Time = t.Local()
		}
		return t
	}
	pod.Name, pod.UID = check(unquote(text.own[partName])), types.UID(check(unquote(text.own[partUID])))
	pod.ResourceVersion, pod.CreationTimestamp = check(unquote(text.own[partResourceVersion])), timeOf(text.own[partCreationTimestamp])
	pod.Spec.NodeName = check(d.nodeNames.get(text.own[partNodeName], unquote))
	if start := text.own[partStartTime]; !isNull(start) {
		pod.Status.StartTime = new(timeOf(start))
	}
	pod.Status.Conditions = slices.Clone(status.Status.Conditions)
	for kept, i := range status.conditionIndexes {
		if i < len(text.transitionTimes) {
			pod.Status.Conditions[kept].LastTransitionTime = timeOf(text.transitionTimes[i])
		}
	}
	return failed
}

func isNull(text []byte) bool { return len(text) == 0 || string(text) == "null" }

func unquote(text []byte) (string, error) {
	if isNull(text) {
		return "", nil
	}
	unquoted, err := jsontext.AppendUnquote(make([]byte, 0, 128), text)
	return string(unquoted), err
}
