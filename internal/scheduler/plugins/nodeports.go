package plugins

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/cache"
	"github.com/berth-sched/berth/internal/scheduler/framework"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// nodePorts refuses nodes on which a port that the pod asks for is taken.
//
// Upstream: pkg/scheduler/framework/plugins/nodeports.fitsPorts
func nodePorts(cc *framework.Compiler) {
	if len(cc.Shape.Ports) == 0 {
		return
	}
	cc.AddFilter(framework.Filter{
		Cause: cause(NodePorts, CodePortInUse, "node(s) didn't have free ports for the requested pod ports"),
		Scope: framework.Local, Resolvable: true,
		MayFail:   func(set nodeset.Set) { set.Union(cc.All) },
		Predicate: &portsFilter{cluster: cc.Cluster, wanted: slices.SortedFunc(slices.Values(cc.Shape.Ports), comparePorts)},
	})
}

type portsFilter struct {
	cluster *cache.Cache
	wanted  []cache.HostPort // sorted
	delta   int32            // conflicts that AddPod has added
}

func (f *portsFilter) Filter(nodes []nodeset.ID, refused []bool) {
	for i, id := range nodes {
		if f.conflicts(f.cluster.Node(id).Ports)+f.delta > 0 {
			refused[i] = true
		}
	}
}

func (f *portsFilter) Explain(id nodeset.ID, reason *framework.Reason) {
	for _, p := range podsOnNode(f.cluster.Node(id)) {
		if i := slices.IndexFunc(p.Spec.Ports, f.isWanted); i >= 0 {
			reason.Port = framework.HostPort(p.Spec.Ports[i])
			reason.Detail = fmt.Sprintf("%s is taken by %s", reason.Port, describePod(p))
			return
		}
	}
}

func (f *portsFilter) AddPod(pod *cache.Pod, _ nodeset.ID, sign int32) {
	f.delta += sign * f.conflicts(pod.Spec.Ports)
}

func (f *portsFilter) Reset() { f.delta = 0 }

func (f *portsFilter) conflicts(taken []cache.HostPort) (count int32) {
	for _, port := range taken {
		if f.isWanted(port) {
			count++
		}
	}
	return count
}

func (f *portsFilter) isWanted(taken cache.HostPort) bool {
	if _, found := slices.BinarySearchFunc(f.wanted, taken, comparePortNumbers); !found || taken.IP == cache.AnyIP {
		return found
	}
	_, onSameAddress := slices.BinarySearchFunc(f.wanted, taken, comparePorts)
	taken.IP = cache.AnyIP
	_, onAllAddresses := slices.BinarySearchFunc(f.wanted, taken, comparePorts)
	return onSameAddress || onAllAddresses
}

// comparePortNumbers leaves addresses out.
func comparePortNumbers(a, b cache.HostPort) int {
	if a.Port != b.Port {
		return cmp.Compare(a.Port, b.Port)
	}
	return cmp.Compare(a.Protocol, b.Protocol)
}

func comparePorts(a, b cache.HostPort) int {
	return cmp.Or(comparePortNumbers(a, b), cmp.Compare(a.IP, b.IP))
}

func describePod(p *cache.Pod) string {
	if p.Node == nil {
		return p.Name() + " (nominated)"
	}
	return p.Name()
}
