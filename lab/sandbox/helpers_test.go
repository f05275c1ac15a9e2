package sandbox_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/lab/sandbox/sandboxtest"
)

const patience = 2 * time.Minute

func kubectl(t *testing.T, s *sandboxtest.Sandbox, args ...string) string {
	t.Helper()
	return feed(t, s, "", args...)
}

func create(t *testing.T, s *sandboxtest.Sandbox, manifests ...string) {
	t.Helper()
	feed(t, s, "---\n"+strings.Join(manifests, "\n---\n"), "create", "-f", "-")
}

func feed(t *testing.T, s *sandboxtest.Sandbox, input string, args ...string) string {
	t.Helper()
	cmd := s.Kubectl(t.Context(), args...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("kubectl %q: %v\n%s", args, err, out)
	}
	return string(out)
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	awaitText(t, what, "yes", func() string {
		if done() {
			return "yes"
		}
		return "no"
	})
}

func awaitText(t *testing.T, what, want string, get func() string) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for got := get(); got != want; got = get() {
		if time.Now().After(deadline) {
			t.Fatalf("%s: %q, want %q", what, got, want)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// awaitPod waits for a phase and a reason, as in "Running" or "Failed OutOfcpu".
func awaitPod(t *testing.T, s *sandboxtest.Sandbox, name, want string) {
	t.Helper()
	awaitText(t, "pod "+name, want, func() string {
		pod, err := s.Client.CoreV1().Pods("default").Get(t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err.Error()
		}
		return strings.TrimSpace(string(pod.Status.Phase) + " " + pod.Status.Reason)
	})
}
