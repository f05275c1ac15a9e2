package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
	"k8s.io/kubernetes/cmd/kubeadm/app/phases/controlplane"
	"k8s.io/kubernetes/cmd/kubeadm/app/util/staticpod"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/lab/sandbox/sandboxtest"
)

// staticPod returns the scheduler's pod as kubeadm writes it, with the patches of a folder.
func staticPod(t *testing.T, patches string) *v1.Pod {
	dir := t.TempDir()
	config := &kubeadm.ClusterConfiguration{KubernetesVersion: "v1.37.2", ImageRepository: "registry.example.com"}
	if err := controlplane.CreateStaticPodFiles(dir, patches, config, &kubeadm.APIEndpoint{}, false, constants.KubeScheduler); err != nil {
		t.Fatal(err)
	}
	return must(staticpod.ReadStaticPodFromDisk(constants.GetStaticPodFilepath(constants.KubeScheduler, dir)))
}

func TestTheKubeadmPatch(t *testing.T) {
	stock, patched := staticPod(t, ""), staticPod(t, "../../deploy/kubeadm")
	container := patched.Spec.Containers[0]
	if !strings.Contains(container.Image, "/berth:") {
		t.Errorf("the image is %s", container.Image)
	}
	if security := container.SecurityContext; security == nil || !ptr.Equal(security.RunAsUser, new(int64)) {
		t.Errorf("it would not run as root, and so could not read its kubeconfig: %v", security)
	}
	stock.Spec.Containers[0].Image, stock.Spec.Containers[0].SecurityContext = container.Image, container.SecurityContext
	if diff := cmp.Diff(stock, patched); diff != "" {
		t.Errorf("the patch changes more than the image and the user:\n%s", diff)
	}

	// All flags are parsed before --help is obeyed, and no file is read.
	program := filepath.Join(t.TempDir(), container.Command[0])
	if err := os.Symlink(must(sandboxtest.BerthBinary()), program); err != nil {
		t.Fatal(err)
	}
	if help := output(t, exec.CommandContext(t.Context(), program, append(container.Command[1:], "--help")...)); !strings.Contains(help, "berth run [flags]") {
		t.Errorf("%q is not berth run:\n%s", container.Command, help)
	}
}
