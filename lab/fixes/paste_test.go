package fixes

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/lab/sandbox/sandboxtest"
)

const patience = 2 * time.Minute

func TestPastedFixesHelp(t *testing.T) {
	cluster := sandboxtest.Start(t, sandboxtest.Options{Nodes: 3, Zones: 3, Scheduler: "upstream"})
	sandbox, err := sandboxtest.Binary()
	if err != nil {
		t.Fatal(err)
	}
	berth, err := sandboxtest.BerthBinary()
	if err != nil {
		t.Fatal(err)
	}
	env := append(cluster.Env(), "SANDBOX="+sandbox, "BERTH="+berth)
	for i, c := range cases() {
		t.Run(c.name, func(t *testing.T) {
			if testing.Short() && !c.quick {
				t.Skip("not in a short run")
			}
			operator{t, cluster, env, fmt.Sprint("case-", i)}.mend(c)
		})
	}
}

// An operator has a shell, and a namespace that is not that of the context.
type operator struct {
	t         *testing.T
	cluster   *sandboxtest.Sandbox
	env       []string
	namespace string
}

func (o operator) mend(c stuckCase) {
	o.must("kubectl create namespace $NS")
	defer o.tidy()
	o.await("the service account", func() (string, bool) {
		_, err := o.cluster.Client.CoreV1().ServiceAccounts(o.namespace).Get(o.t.Context(), "default", metav1.GetOptions{})
		return fmt.Sprint(err), err == nil
	})
	o.must(c.before + "\nkubectl apply -n $NS -f - <<'END'\n---\n" + strings.Join(c.objects, "\n---\n") + "\nEND\n" + c.then)
	o.awaitPods(c.stuck)
	var commands string
	o.await("the fix "+c.fix, func() (string, bool) {
		// The table folds its commands, and leaves the last fixes to the wide one.
		out, _ := o.run(fmt.Sprintf("berth %[1]s -n $NS || berth %[1]s -n $NS -o wide", c.ask))
		commands = commandsOf(c.fix, out)
		return out, commands != ""
	})
	o.t.Logf("pasting\n%s", commands)
	o.must(commands)
	o.awaitPods(pods{c.running, c.waiting})
}

func commandsOf(summary, output string) string {
	match := regexp.MustCompile(`(?s)` + regexp.QuoteMeta(summary) + `.*?\n( +(?:kubectl|#) .*?)\n +Then `).FindStringSubmatch(output)
	if match == nil {
		return ""
	}
	return match[1]
}

func (o operator) tidy() {
	o.must(`kubectl delete deploy,sts,ds,rs,job,pdb,pod --all -n $NS --wait=false
kubectl patch node node-1 node-2 node-3 -p '{"metadata":{"labels":{"disk":null}},"spec":{"taints":null,"unschedulable":null}}'`)
	o.awaitPods(pods{})
}

func (o operator) awaitPods(want pods) {
	o.await(fmt.Sprintf("%+v", want), func() (string, bool) {
		list, err := o.cluster.Client.CoreV1().Pods(o.namespace).List(o.t.Context(), metav1.ListOptions{})
		if err != nil {
			return err.Error(), false
		}
		var got pods
		for _, pod := range list.Items {
			if pod.Status.Phase == v1.PodRunning && pod.DeletionTimestamp == nil {
				got.running++
			} else {
				got.others++
			}
		}
		return fmt.Sprintf("%+v", got), got == want
	})
}

func (o operator) await(what string, look func() (seen string, ok bool)) {
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		seen, ok := look()
		if ok {
			return
		}
		if time.Now().After(deadline) {
			o.t.Fatalf("waiting for %s, and seeing:\n%s", what, seen)
		}
	}
}

func (o operator) must(script string) {
	if out, err := o.run(script); err != nil {
		o.t.Fatalf("%s\n%s%v", script, out, err)
	}
}

func (o operator) run(script string) (string, error) {
	const programs = `kubectl() { "$SANDBOX" kubectl "$@"; }; berth() { "$BERTH" "$@"; }`
	ctx, cancel := context.WithTimeout(o.t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-ec", fmt.Sprintf("%s; NS=%s\n%s", programs, o.namespace, script))
	cmd.Dir, cmd.Env, cmd.WaitDelay = o.cluster.Dir, o.env, time.Second
	out, err := cmd.CombinedOutput()
	return string(out), err
}
