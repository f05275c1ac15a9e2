package admission_test

import (
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
)

var (
	casesFlag    = flag.Int("cases", 0, "how many requests to compare (default 60,000; 20,000 with -short)")
	seedFlag     = flag.Uint64("seed", 1, "the seed of the first history")
	failuresFlag = flag.Int("failures", 5, "stop after this many histories have differed")
)

func TestSameAdmission(t *testing.T) {
	klog.SetLogger(logr.Discard()) // The server logs where its own two validators disagree.
	wanted := *casesFlag
	switch {
	case wanted > 0:
	case testing.Short():
		wanted = 20_000
	default:
		wanted = 60_000
	}
	seen, failures := tally{}, 0
	for seed := *seedFlag; seen[cases] < wanted && failures < *failuresFlag; seed++ {
		if err := newHistory(seed, seen).play(t.Context()); err != nil {
			t.Errorf("seed %d: %v", seed, err)
			failures++
		}
	}
	if t.Failed() {
		return
	}
	t.Log("how often each thing came up:\n", seen)
	if *casesFlag == 0 {
		for _, name := range seen.missing() {
			t.Errorf("never came up: %s", name)
		}
	}
}

// tally counts upstream's answers, so that a blind generator shows.
type tally map[string]int

const cases = "all: cases"

// refusals are phrases from each way in which admission can say no.
var refusals = []string{
	"minimum cpu usage per Container", "maximum memory usage per Container", "usage per Pod", "No limit is specified",
	"No request is specified", "provided ratio", "no PriorityClass", "integer value of priority", "value of PreemptionPolicy",
	"Only one default", `" not found`, "Overhead doesn't match", "Overhead set without", "conflict: runtimeClass",
	"must specify", "requested: pods", "requested: count/", "requested: requests.cpu", "requested: limits.memory",
	"requests.example.com/gpu", "hugepages-2Mi=", "ephemeral-storage=",
}

// faults are fields that validation must have blamed.
var faults = []string{
	"name", "labels", "nodeName", "nodeSelector", "nodeSelectorTerms", "operator", "values", "weight", "topologyKey", "matchLabelKeys",
	"mismatchLabelKeys", "maxSkew", "minDomains", "whenUnsatisfiable", "nodeTaintsPolicy", "effect", "tolerations", "schedulingGates",
	"requests", "limits", "hostPort", "protocol", "restartPolicy", "replicas", "selector", "maxSurge", "maxUnavailable", "minAvailable",
	"completions", "template", "spec", "value", "scopes", "hard", "defaultRequest", "podManagementPolicy", "volumeClaimTemplates",
}

var subscripts = regexp.MustCompile(`\[[^]]*\]`)

func (t tally) count(verb string, request object, refusal error) {
	outcome := "stored"
	came := map[string]bool{cases: true}
	switch {
	case apierrors.IsInvalid(refusal):
		outcome = "invalid"
		for _, path := range blamed(refusal) {
			path = subscripts.ReplaceAllString(path, "")
			came["invalid field: "+path[strings.LastIndex(path, ".")+1:]] = true
		}
	case refusal != nil:
		outcome = "forbidden"
		for _, phrase := range refusals {
			if strings.Contains(refusal.Error(), phrase) {
				came["forbidden: "+phrase] = true
			}
		}
	}
	came["all: "+outcome] = true
	came[fmt.Sprintf("%s %s: %s", verb, kindOf(request).Kind, outcome)] = true
	for name := range came {
		t[name]++
	}
}

// missing returns what should have come up and never did.
func (t tally) missing() (names []string) {
	for _, kind := range allKinds {
		names = append(names, "create "+kind+": stored", "create "+kind+": invalid", "update "+kind+": stored")
	}
	for _, phrase := range refusals {
		names = append(names, "forbidden: "+phrase)
	}
	for _, field := range faults {
		names = append(names, "invalid field: "+field)
	}
	return slices.DeleteFunc(names, func(name string) bool { return t[name] > 0 })
}

func (t tally) String() string {
	var b strings.Builder
	for _, name := range slices.Sorted(maps.Keys(t)) {
		fmt.Fprintf(&b, "%8d  %s\n", t[name], name)
	}
	return b.String()
}
