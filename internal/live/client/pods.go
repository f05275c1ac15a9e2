package client

import (
	"context"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// Each write to a pod names its UID, so that none can reach another pod of the same name.

func toPod(r *rest.Request, pod *v1.Pod) *rest.Request {
	return once(r).Namespace(pod.Namespace).Resource("pods").Name(pod.Name)
}

// Bind assigns pod to node, provided that it is still at version, if one is given.
//
// Upstream: pkg/scheduler/framework/plugins/defaultbinder.DefaultBinder.Bind
func (c *Client) Bind(ctx context.Context, pod *v1.Pod, version, node string) error {
	return toPod(c.binder.Post(), pod).SubResource("binding").Body(&v1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: version},
		Target:     v1.ObjectReference{Kind: "Node", Name: node},
	}).Do(ctx).Error()
}

// Disrupt marks pod as a DisruptionTarget and deletes it. A pod that has gone
// already is no error, but was not deleted.
func (c *Client) Disrupt(ctx context.Context, pod *v1.Pod, reason, message string, now time.Time) (deleted bool, err error) {
	_, err = c.PatchStatus(ctx, pod, "", StatusPatch{Conditions: []v1.PodCondition{{
		Type: v1.DisruptionTarget, Status: v1.ConditionTrue, Reason: reason, Message: message,
		ObservedGeneration: pod.Generation, LastTransitionTime: metav1.NewTime(now),
	}}})
	if apierrors.IsNotFound(err) || isOtherUID(err) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("marking pod %s: %w", Name(pod), err)
	}
	err = toPod(c.api.CoreV1().RESTClient().Delete(), pod).
		Body(metav1.NewPreconditionDeleteOptions(string(pod.UID))).Do(ctx).Error()
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return false, fmt.Errorf("deleting pod %s: %w", Name(pod), err)
	}
	return err == nil, nil
}

// Evict asks the Eviction API to delete a pod.
func (c *Client) Evict(ctx context.Context, pod *v1.Pod, gracePeriod *int64) error {
	options := metav1.NewPreconditionDeleteOptions(string(pod.UID))
	options.GracePeriodSeconds = gracePeriod
	body := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: options}
	return toPod(c.api.PolicyV1().RESTClient().Post().AbsPath("/api/v1"), pod).SubResource("eviction").Body(body).Do(ctx).Error()
}

// isOtherUID reports whether a patch met another pod of the same name: the API
// server takes that for an attempt to change the UID.
func isOtherUID(err error) bool {
	cause, ok := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
	return ok && cause.Field == "metadata.uid"
}

// WorkloadUID returns the UID of a pod's controller, or its own if it has none.
func WorkloadUID(pod *v1.Pod) types.UID {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.UID
	}
	return pod.UID
}
