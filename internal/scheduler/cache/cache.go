package cache

import (
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/component-helpers/nodedeclaredfeatures"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/internal/collections"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
	"github.com/berth-sched/berth/internal/scheduler/volumes"
)

// A Cache holds the state. Make one with New.
type Cache struct {
	// ChangedNodes lists the nodes on which anything changed, and FreedNodes those on which a change may let a pod fit.
	ChangedNodes, FreedNodes nodeset.Journal
	// AnyGeneration grows whenever any generation of a claim, a class or a slice does.
	AnyGeneration nodeset.Generation
	// NoTargetNodes, if set before the first pod, keeps all node affinity in the Spec: see Pod.TargetNode.
	NoTargetNodes bool
	// Volumes holds the storage objects.
	Volumes *volumes.Inventory
	// Devices holds the objects of dynamic resource allocation.
	Devices *Devices

	version uint64 // grows with every change that a decision can see
	serial  uint64 // the last number given to a spec or a term

	epoch     uint64
	structure nodeset.Generation
	nodesRead *bool // see NoteNodeReads

	trials        int    // how many are open
	trialStart    uint64 // the version at which the outermost began
	trialVersions uint64 // how much of the version's growth is from those that have ended

	nodes     []*Node // by node id; nil where an id is free
	freeIDs   []nodeset.ID
	byName    map[string]*Node // also holds nodes that pods name but that do not exist
	chosen    *Node
	all, none nodeset.Set
	index     nodeIndex
	order     nameOrder

	topologies    map[TopologyKey]*Topology
	columns       map[v1.ResourceName]*ResourceColumn
	podSlots      *ResourceColumn
	priorities    map[int32]int // how many assigned pods have each priority
	nominatedPods int
	nominated     nodeset.Set // the nodes that have nominated pods

	specs        map[string]*Spec
	tolerations  map[string]*Tolerations
	groups       map[string]*LabelGroup
	groupIndex   collections.Multimap[indexKey, *LabelGroup] // each group, under its namespace and each of its labels
	counters     map[string]*Counter
	counterIndex selectorIndex[*Counter]
	terms        map[string]*AffinityTerm
	termIndex    selectorIndex[*AffinityTerm]

	namespaces       map[string]labels.Set
	namespaceVersion uint64
	services         map[types.NamespacedName]*service
	serviceIndex     selectorIndex[*service]
	owners           map[ownerKey]*owner
	budgets          map[types.NamespacedName]*Budget
	budgetIndex      selectorIndex[*Budget]
	budgetVersion    uint64

	freeAttachSlots nodeMeasure // how many more disks a node is sure to take
	lowestPriority  nodeMeasure // among a node's pods

	// selectorVersion grows when the terms, Services, controllers or budgets that select a pod may change.
	selectorVersion uint64

	observers     []Observer
	freeOnArrival bool

	kubeVersion *version.Version
	key         keyBuilder                   // scratch
	podInfo     nodedeclaredfeatures.PodInfo // scratch
}

// New returns an empty cache.
func New() *Cache {
	c := &Cache{
		byName:          map[string]*Node{},
		nominated:       nodeset.New(0),
		all:             nodeset.New(0),
		none:            nodeset.New(0),
		index:           newNodeIndex(),
		topologies:      map[TopologyKey]*Topology{},
		columns:         map[v1.ResourceName]*ResourceColumn{},
		priorities:      map[int32]int{},
		specs:           map[string]*Spec{},
		tolerations:     map[string]*Tolerations{},
		groups:          map[string]*LabelGroup{},
		counters:        map[string]*Counter{},
		terms:           map[string]*AffinityTerm{},
		namespaces:      map[string]labels.Set{},
		services:        map[types.NamespacedName]*service{},
		owners:          map[ownerKey]*owner{},
		budgets:         map[types.NamespacedName]*Budget{},
		selectorVersion: 1,
		kubeVersion:     version.MajorMinor(1, kube.MinorVersion),
	}
	c.Volumes = volumes.New((*volumeListener)(c))
	c.Devices = newDevices(c)
	c.podSlots = c.holdColumn(v1.ResourcePods)
	return c
}

// Set adds or updates an object. Pods have their own methods, starting with
// Track, and kinds that scheduling does not read are ignored.
func (c *Cache) Set(obj runtime.Object) {
	switch obj := obj.(type) {
	case *v1.Node:
		c.setNode(obj)
	case *v1.Namespace:
		c.setNamespace(obj)
	case *v1.Service:
		c.setService(nameOf(&obj.ObjectMeta), obj.Spec.Selector)
	case *v1.ReplicationController, *appsv1.ReplicaSet, *appsv1.StatefulSet:
		c.setOwner(ownerOf(obj))
	case *policyv1.PodDisruptionBudget:
		c.setBudget(obj)
	case *resourcev1.DeviceClass, *resourcev1.ResourceSlice, *resourcev1.DeviceTaintRule, *resourcev1.ResourceClaim, *resourcev1.ResourceClaimTemplate:
		c.Devices.Set(obj)
	default:
		c.Volumes.Set(obj)
	}
}

// Remove deletes the object of the same kind and name, if there is one.
func (c *Cache) Remove(obj runtime.Object) {
	switch obj := obj.(type) {
	case *v1.Node:
		c.removeNode(obj.Name)
	case *v1.Namespace:
		c.removeNamespace(obj.Name)
	case *v1.Service:
		c.setService(nameOf(&obj.ObjectMeta), nil)
	case *v1.ReplicationController, *appsv1.ReplicaSet, *appsv1.StatefulSet:
		key, _ := ownerOf(obj)
		c.setOwner(key, nil)
	case *policyv1.PodDisruptionBudget:
		c.removeBudget(nameOf(&obj.ObjectMeta))
	case *resourcev1.DeviceClass, *resourcev1.ResourceSlice, *resourcev1.DeviceTaintRule, *resourcev1.ResourceClaim, *resourcev1.ResourceClaimTemplate:
		c.Devices.Remove(obj)
	default:
		c.Volumes.Remove(obj)
	}
}
