package deploy

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/berth-sched/berth/lab/sandbox/sandboxtest"
)

const (
	namespace = "berth"
	// patience is far more than anything needs, so that a busy machine fails no test.
	patience = 3 * time.Minute
)

// A release is the chart, installed in a sandbox.
type release struct {
	*sandboxtest.Sandbox
	t        *testing.T
	accounts []*account
}

// install waits until kube-scheduler has placed the chart's pods, which must
// meet the strictest Pod Security Standard.
func install(t *testing.T, s *sandboxtest.Sandbox, flags ...string) *release {
	r := &release{Sandbox: s, t: t}
	r.kubectl("apply", "-f", "testdata/namespace.yaml")
	output(t, helm(t, append([]string{
		"upgrade", "--install", "berth", chart, "--kubeconfig", s.Kubeconfig, "--namespace", namespace, "--wait",
	}, flags...)...))
	return r
}

func (r *release) kubectl(args ...string) string {
	r.t.Helper()
	return output(r.t, r.Kubectl(r.t.Context(), args...))
}

// await gives up at once if berth is refused anything.
func (r *release) await(what string, holds func() bool) {
	r.t.Helper()
	err := wait.PollUntilContextTimeout(r.t.Context(), 200*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		r.checkRights()
		return holds(), nil
	})
	if err != nil {
		r.t.Fatalf("waiting for %s: %v", what, err)
	}
}

func (r *release) checkRights() {
	r.t.Helper()
	for _, a := range r.accounts {
		if missed := a.missed(); len(missed) > 0 {
			r.t.Fatalf("%s may not %q", a.name, missed)
		}
	}
}

// run does a kubelet's part for one pod of a Deployment: it starts berth with
// the pod's arguments, files and account, and waits for its probes to pass.
func (r *release) run(deployment string) *account {
	ctx, dir := r.t.Context(), r.t.TempDir()
	pod := must(r.Client.AppsV1().Deployments(namespace).Get(ctx, deployment, metav1.GetOptions{})).Spec.Template.Spec
	container := pod.Containers[0]
	for name, text := range must(r.Client.CoreV1().ConfigMaps(namespace).Get(ctx, pod.Volumes[0].ConfigMap.Name, metav1.GetOptions{})).Data {
		r.check(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	a := r.account(pod.ServiceAccountName)
	r.accounts = append(r.accounts, a)
	kubeconfig := filepath.Join(dir, "kubeconfig")
	r.check(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"pod": {Server: a.url}},
		Contexts:       map[string]*clientcmdapi.Context{"pod": {Cluster: "pod"}},
		CurrentContext: "pod",
	}, kubeconfig))

	port := container.Ports[0]
	listen := "--listen=:" + strconv.Itoa(int(port.ContainerPort))
	outside := strings.NewReplacer(container.VolumeMounts[0].MountPath, dir, listen, "--listen=127.0.0.1:0")
	args := []string{"--kubeconfig", kubeconfig}
	for _, arg := range container.Args {
		if strings.HasPrefix(arg, "--listen") && arg != listen {
			r.t.Fatalf("%s has %s, but its port is %d", deployment, arg, port.ContainerPort)
		}
		args = append(args, outside.Replace(arg))
	}
	address := r.start(deployment, args)
	for _, probe := range []*v1.Probe{container.LivenessProbe, container.ReadinessProbe} {
		if probe.HTTPGet.Port.String() != port.Name {
			r.t.Errorf("%s probes the port %s, not %s", deployment, &probe.HTTPGet.Port, port.Name)
		}
		r.await(deployment+" to pass "+probe.HTTPGet.Path, func() bool {
			response := must(http.Get("http://" + address + probe.HTTPGet.Path))
			defer response.Body.Close()
			return response.StatusCode == http.StatusOK
		})
	}
	return a
}

var servingLine = regexp.MustCompile(`"address":"(.*?)"`)

// start runs berth until the test ends, and returns the address that it serves.
func (r *release) start(name string, args []string) (address string) {
	log := must(os.Create(filepath.Join(r.t.TempDir(), "log")))
	defer log.Close()
	cmd := exec.Command(must(sandboxtest.BerthBinary()), args...)
	cmd.Stdout, cmd.Stderr = log, log
	sandboxtest.DieWithParent(cmd)
	r.check(cmd.Start())
	r.t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // Wait tells if it had ended
		if err := cmd.Wait(); err != nil || r.t.Failed() {
			r.t.Errorf("%s ended with %v:\n%s", name, err, must(os.ReadFile(log.Name())))
		}
		r.checkRights()
	})
	r.await(name+" to serve", func() bool {
		if match := servingLine.FindSubmatch(must(os.ReadFile(log.Name()))); match != nil {
			address = string(match[1])
		}
		return address != ""
	})
	return address
}

func (r *release) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}
