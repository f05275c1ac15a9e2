package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	resourcev1client "k8s.io/client-go/kubernetes/typed/resource/v1"

	"github.com/berth-sched/berth/lab/sandbox/sandboxtest"
)

const (
	gpuDriver   = "gpu.example.com"
	gpuResource = "example.com/gpu"
)

// addGPUs makes the class "gpu", and gives node-1 and so on each a number of devices.
func (c *cluster) addGPUs(edit func(*resourcev1.Device), counts ...int) {
	api, ctx := c.Client.ResourceV1(), c.t.Context()
	c.t.Cleanup(func() {
		ctx, all := context.Background(), metav1.ListOptions{}
		c.check(api.DeviceClasses().DeleteCollection(ctx, metav1.DeleteOptions{}, all))
		c.check(api.ResourceSlices().DeleteCollection(ctx, metav1.DeleteOptions{}, all))
		for _, claim := range must(c.deviceClaims().List(ctx, all)).Items { // no controller frees them
			claim.Status = resourcev1.ResourceClaimStatus{}
			_, _ = c.deviceClaims().UpdateStatus(ctx, &claim, metav1.UpdateOptions{})
		}
	})
	opaque := &resourcev1.OpaqueDeviceConfiguration{Driver: gpuDriver, Parameters: runtime.RawExtension{Raw: []byte(`{"mode":"fast"}`)}}
	must(api.DeviceClasses().Create(ctx, &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}, Spec: resourcev1.DeviceClassSpec{
		ExtendedResourceName: new(gpuResource),
		Config:               []resourcev1.DeviceClassConfiguration{{DeviceConfiguration: resourcev1.DeviceConfiguration{Opaque: opaque}}},
	}}, metav1.CreateOptions{}))
	for i, count := range counts {
		node := fmt.Sprint("node-", i+1)
		spec := resourcev1.ResourceSliceSpec{Driver: gpuDriver, NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, ResourceSliceCount: 1}}
		for j := range count {
			spec.Devices = append(spec.Devices, resourcev1.Device{Name: fmt.Sprint("gpu-", j)})
			if edit != nil {
				edit(&spec.Devices[j])
			}
		}
		must(api.ResourceSlices().Create(ctx, &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: spec}, metav1.CreateOptions{}))
	}
}

func (c *cluster) deviceClaims() resourcev1client.ResourceClaimInterface {
	return c.Client.ResourceV1().ResourceClaims(c.namespace)
}

func (c *cluster) deviceClaim(name string) *resourcev1.ResourceClaim {
	return must(c.deviceClaims().Get(c.t.Context(), name, metav1.GetOptions{}))
}

var oneGPU = resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{
	Requests: []resourcev1.DeviceRequest{{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "gpu"}}},
}}

// claimGPU makes a claim, and returns the option that uses it.
func (c *cluster) claimGPU(name string) option {
	must(c.deviceClaims().Create(c.t.Context(), &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: oneGPU}, metav1.CreateOptions{}))
	return usingDevices(name)
}

func usingDevices(claim string) option {
	return func(p *v1.Pod) {
		p.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu", ResourceClaimName: &claim}}
	}
}

func askingForGPU(p *v1.Pod) {
	p.Spec.Containers[0].Resources.Limits = v1.ResourceList{gpuResource: resource.MustParse("1")}
}

// devicesGiven returns how many devices the claims have. Each must be given once, and be on the node of each bound user.
func (c *cluster) devicesGiven() int {
	c.t.Helper()
	holders := map[string]string{}
	for _, claim := range must(c.deviceClaims().List(c.t.Context(), metav1.ListOptions{})).Items {
		if claim.Status.Allocation == nil {
			continue
		}
		c.want("finalizers of "+claim.Name, claim.Finalizers, []string{resourcev1.Finalizer})
		c.want("configurations of "+claim.Name, len(claim.Status.Allocation.Devices.Config), 1)
		for _, result := range claim.Status.Allocation.Devices.Results {
			id := result.Pool + "/" + result.Device
			c.want("the other holder of "+id, holders[id], "")
			holders[id] = claim.Name
			for _, user := range claim.Status.ReservedFor {
				if pods := c.list("spec.nodeName!=,metadata.name=" + user.Name); len(pods) > 0 {
					c.want("the node of "+user.Name, pods[0].Spec.NodeName, result.Pool)
				}
			}
		}
	}
	return len(holders)
}

func TestNoDeviceIsGivenOutTwice(t *testing.T) {
	c := sharedCluster(t)
	c.addNodes(3, 4)
	c.addGPUs(nil, 4, 4, 2)
	c.run()
	shared := c.claimGPU("shared")
	c.createAll([]*v1.Pod{newPod("a", "10m", shared), newPod("b", "10m", shared)})
	c.want("the node of a sharer", c.awaitBound("a"), c.awaitBound("b"))
	c.want("users", len(c.deviceClaim("shared").Status.ReservedFor), 2)

	classic := c.create(newPod("classic", "10m", askingForGPU))
	c.awaitBound("classic")
	told := c.pod("classic").Status.ExtendedResourceClaimStatus
	c.want("mappings", told.RequestMappings, []v1.ContainerExtendedResourceRequest{{ContainerName: "main", ResourceName: gpuResource, RequestName: "container-0-request-1"}})
	c.want("the user", c.deviceClaim(told.ResourceClaimName).Status.ReservedFor[0].UID, classic.UID)

	var pods []*v1.Pod
	for i := range 8 {
		name := fmt.Sprint("own-", i)
		pods = append(pods, newPod(name, "10m", c.claimGPU(name)), newPod(fmt.Sprint("classic-", i), "10m", askingForGPU))
	}
	c.createAll(pods)
	c.await("every device to be used", func() bool { return c.bound() >= 11 })
	for _, pod := range c.list("spec.nodeName=") {
		c.awaitMessage(pod.Name, "3 cannot allocate all claims")
	}
	c.want("pods bound", c.bound(), 11)
	c.want("devices", c.devicesGiven(), 10)
}

func TestAPodWaitsInSilenceForItsClaim(t *testing.T) {
	c := sharedCluster(t)
	c.addNodes(1, 4)
	c.addGPUs(nil, 1)
	c.run()
	c.createAll([]*v1.Pod{newPod("early", "1", usingDevices("early")), newPod("large", "9", usingDevices("large"))})
	c.create(newPod("plain", "1"))
	c.awaitBound("plain")
	c.want("the condition", condition(c.pod("early"), v1.PodScheduled), v1.PodCondition{})
	c.claimGPU("early")
	c.claimGPU("large")
	c.awaitBound("early")
	c.awaitMessage("large", "Insufficient cpu")
}

func TestAFailedBindingGivesItsDevicesBack(t *testing.T) {
	c := sharedCluster(t)
	c.addNodes(1, 4)
	c.addGPUs(nil, 2)
	p := c.proxy()
	stop := p.refuse(`POST .*/pods/(own|classic)/binding`, http.StatusForbidden)
	c.run(p.flag)
	c.createAll([]*v1.Pod{newPod("own", "1", c.claimGPU("own")), newPod("classic", "1", askingForGPU)})
	c.awaitMessage("own", "running Bind plugin")
	c.awaitMessage("classic", "running Bind plugin")
	c.await("the claims to be as before", func() bool {
		claims := must(c.deviceClaims().List(t.Context(), metav1.ListOptions{})).Items
		return len(claims) == 1 && claims[0].Status.Allocation == nil && len(claims[0].Finalizers) == 0
	})
	stop()
	c.awaitBound("own")
	c.awaitBound("classic")
	c.want("devices", c.devicesGiven(), 2)
}

func TestAnAllocationThatComesLateTakesNoDeviceTwice(t *testing.T) {
	c := sharedCluster(t)
	c.addNodes(1, 4)
	c.addGPUs(nil, 1)
	p, late, seenGone := c.proxy(), make(chan func() int, 1), make(chan struct{})
	p.intercept(`PUT .*/resourceclaims/first/status`, func(w http.ResponseWriter, r *http.Request) {
		late <- p.postpone(r)
		select {
		case <-seenGone:
			answer(w, http.StatusGatewayTimeout)
		case <-r.Context().Done():
		}
	})
	c.run(p.flag)
	c.create(newPod("first", "1", c.claimGPU("first")))
	deliver := receive(c, "an allocation", late)
	c.remove("first") // so that nothing of the pod is left to hold the device
	// If berth heard of the timeout while it still had the pod, it would void the request and free the device.
	// Its watch is in order, so it has seen the deletion once it has refused a later pod.
	c.create(newPod("later", "100"))
	c.awaitMessage("later", "Insufficient cpu")
	close(seenGone)
	c.create(newPod("second", "1", c.claimGPU("second")))
	c.awaitMessage("second", "cannot allocate all claims")
	c.want("the late request", deliver(), http.StatusOK)
	c.want("devices", c.devicesGiven(), 1)
	c.want("pods bound", c.bound(), 0)
}

func TestARestartBetweenReservingDevicesAndBinding(t *testing.T) {
	c := sharedCluster(t)
	c.addNodes(3, 4)
	c.addGPUs(nil, 1, 1, 1)
	p := c.proxy()
	p.intercept(`POST .*/binding`, func(_ http.ResponseWriter, r *http.Request) {
		p.postpone(r)
		<-r.Context().Done()
	})
	b := c.run(p.flag)
	c.createAll([]*v1.Pod{newPod("own", "1", c.claimGPU("own")), newPod("classic", "1", askingForGPU)})
	c.await("both bindings", func() bool { return p.count(`POST .*/binding`) == 2 })
	b.kill()
	// The claim must give up its device, and the one for the extended resource must be made anew.
	lost := c.deviceClaim("own").Status.Allocation.Devices.Results[0].Pool
	c.patchNode(lost, `{"spec":{"unschedulable":true}}`)
	c.run()
	if nodes := []string{c.awaitBound("own"), c.awaitBound("classic")}; slices.Contains(nodes, lost) {
		t.Errorf("the pods are on %v, though %s is cordoned", nodes, lost)
	}
	c.want("devices", c.devicesGiven(), 2)
}

func TestAPodIsBoundOnceItsDeviceIsAttached(t *testing.T) {
	c := sharedCluster(t)
	c.addNodes(1, 4)
	c.addGPUs(func(d *resourcev1.Device) {
		d.BindingConditions, d.BindingFailureConditions = []string{"Attached"}, []string{"Failed"}
	}, 1)
	c.run()
	c.create(newPod("model", "1", c.claimGPU("model")))
	report := func(kind string) {
		c.eventually(func() error {
			claim := c.deviceClaim("model")
			if claim.Status.Allocation == nil || len(claim.Status.Devices) > 0 {
				return fmt.Errorf("the claim has no fresh allocation: %+v", claim.Status)
			}
			claim.Status.Devices = []resourcev1.AllocatedDeviceStatus{{Driver: gpuDriver, Pool: "node-1", Device: "gpu-0", Conditions: []metav1.Condition{
				{Type: kind, Status: metav1.ConditionTrue, Reason: "Test", LastTransitionTime: metav1.NewTime(time.Now())},
			}}}
			_, err := c.deviceClaims().UpdateStatus(t.Context(), claim, metav1.UpdateOptions{})
			return err
		})
	}
	report("Failed")
	c.awaitEvent("model", "FailedScheduling", "device binding failed: claim=model")
	c.want("pods bound", c.bound(), 0)
	report("Attached")
	c.awaitBound("model")
}

func TestTheRealControllerMakesAndFreesClaims(t *testing.T) {
	c := ownCluster(t, sandboxtest.Options{NoKubelets: true})
	c.addNodes(1, 4)
	c.addGPUs(nil, 1)
	template := &resourcev1.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}, Spec: resourcev1.ResourceClaimTemplateSpec{Spec: oneGPU}}
	must(c.Client.ResourceV1().ResourceClaimTemplates(c.namespace).Create(t.Context(), template, metav1.CreateOptions{}))
	fromTemplate := func(p *v1.Pod) {
		p.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: &template.Name}}
		p.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}} // the node has no kubelet
	}
	c.run()
	c.create(newPod("first", "1", fromTemplate))
	c.awaitBound("first")
	c.create(newPod("second", "1", fromTemplate))
	c.awaitMessage("second", "cannot allocate all claims")
	c.remove("first")
	c.awaitBound("second")
	c.want("devices", c.devicesGiven(), 1)
}
