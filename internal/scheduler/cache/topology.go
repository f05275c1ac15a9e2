package cache

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/internal/collections"
	"github.com/berth-sched/berth/internal/scheduler/nodeset"
)

// A TopologyKey says how nodes are divided into domains.
type TopologyKey struct {
	Label string
	Mode  TopologyMode
}

// A TopologyMode says what a node's label means for its domain.
type TopologyMode int

const (
	// ByLabel makes a domain of each value. Nodes without the label are in none.
	ByLabel TopologyMode = iota
	// ByLabelOrBlank takes a missing label for an empty one.
	ByLabelOrBlank
	// ByNode makes a domain of each node, whatever its labels.
	ByNode
)

// A Domain is a small number that stands for a group of nodes, such as a zone, while it has any.
type Domain int32

// NoDomain is the domain of a node that lacks the label.
const NoDomain Domain = -1

// A Topology maps nodes to domains. It lives while any DomainCounts use it, and follows every change of a node.
type Topology struct {
	key      TopologyKey
	domainOf []Domain // by node id
	byValue  map[string]Domain
	free     []Domain
	refs     int

	// These are by Domain. Under ByNode that is the node's id, and has no value.
	values []string
	sole   []nodeset.ID     // its node if it has just one, and otherwise notOne
	groups []*nodeset.Group // its nodes if it has several

	domains int                     // how many have a node
	shared  collections.Bag[Domain] // those that have several
	alone   nodeset.Set             // the nodes that have a domain to themselves
	covered nodeset.Set             // the nodes that are in a domain
	size    int                     // how many those are
	moves   uint64                  // grows whenever a node joins a domain or leaves one
}

const notOne nodeset.ID = -1

// Domain returns a node's domain.
func (t *Topology) Domain(id nodeset.ID) Domain { return t.domainOf[id] }

// Alone reports whether a domain has a single node.
func (t *Topology) Alone(d Domain) bool { return t.sole[d] != notOne }

func (t *Topology) hasAlone() bool { return len(t.shared.Items()) < t.domains }

// hasFewLargeDomains reports whether it is quicker to take each domain's own set than to join those of some.
func (t *Topology) hasFewLargeDomains() bool {
	const few = 4
	return len(t.groups) <= few && !slices.ContainsFunc(t.groups, func(nodes *nodeset.Group) bool {
		return nodes == nil || nodes.Set() == nodeset.Set{}
	})
}

func (t *Topology) newSet() nodeset.Set { return nodeset.New(len(t.domainOf)) }

// CountDomains returns how many domains have a node that is in a set.
func (t *Topology) CountDomains(nodes nodeset.Set) int32 {
	count := 0
	if t.hasAlone() {
		count = nodes.CountShared(t.alone)
	}
	for _, d := range t.shared.Items() {
		if t.groups[d].Meets(nodes) {
			count++
		}
	}
	return int32(count)
}

func (c *Cache) holdTopology(key TopologyKey) *Topology {
	if t := c.topologies[key]; t != nil {
		t.refs++
		return t
	}
	t := &Topology{key: key, refs: 1, domainOf: slices.Repeat([]Domain{NoDomain}, len(c.nodes)), alone: c.NoNodes(), covered: c.NoNodes()}
	if key.Mode == ByNode {
		t.makeRoom(len(c.nodes))
		for id := range c.all.All() {
			t.join(id, Domain(id))
		}
	} else {
		t.fill(c)
	}
	c.topologies[key] = t
	return t
}

// fill puts every node in the domain of its label. It goes by the label index, and so reads no node's labels.
func (t *Topology) fill(c *Cache) {
	type labelled struct {
		value string
		nodes *nodeset.Group
	}
	// The domains are numbered in the order of their nodes, as a map's order would differ from run to run.
	byFirstNode, index := make([]labelled, len(c.nodes)), c.index.values[t.key.Label]
	for value, nodes := range index {
		byFirstNode[nodes.First()] = labelled{value, nodes}
	}
	t.byValue = make(map[string]Domain, len(index))
	t.makeRoom(len(index))
	var nodes []nodeset.ID
	for _, l := range byFirstNode {
		if l.nodes != nil {
			d := Domain(len(t.byValue))
			t.values[d], t.byValue[l.value], nodes = l.value, d, l.nodes.AppendTo(nodes[:0])
			for _, id := range nodes {
				t.join(id, d)
			}
		}
	}
	if t.key.Mode == ByLabelOrBlank {
		for _, id := range c.all.AppendOutside(nodes[:0], t.covered) {
			t.join(id, t.domainNamed(""))
		}
	}
}

// makeRoom makes the slices by Domain at least so long.
func (t *Topology) makeRoom(domains int) {
	t.values, t.groups = collections.Grown(t.values, domains), collections.Grown(t.groups, domains)
	t.sole = append(t.sole, slices.Repeat([]nodeset.ID{notOne}, len(t.groups)-len(t.sole))...)
}

func (c *Cache) releaseTopology(t *Topology) {
	t.refs--
	if t.refs == 0 {
		delete(c.topologies, t.key)
	}
}

func (t *Topology) valueOf(node *v1.Node) (string, bool) {
	if node == nil {
		return "", false
	}
	if t.key.Mode == ByNode {
		return "", true
	}
	value, ok := node.Labels[t.key.Label]
	return value, ok || t.key.Mode == ByLabelOrBlank
}

// move puts a node into the domain that its new object says, or with nil into none. Another node that
// thereby becomes alone in its domain, or stops being so, is marked as changed too, since
// DomainCounts.Classify then gives it another number.
func (t *Topology) move(c *Cache, id nodeset.ID, node *v1.Node) {
	if int(id) == len(t.domainOf) {
		t.domainOf = append(t.domainOf, NoDomain)
	}
	value, ok := t.valueOf(node)
	if d := t.domainOf[id]; d != NoDomain {
		if ok && t.values[d] == value {
			return
		}
		t.leave(id)
		if t.Alone(d) {
			c.markChanged(c.nodes[t.sole[d]])
		}
	}
	switch {
	case !ok:
	case t.key.Mode == ByNode:
		t.makeRoom(len(t.domainOf))
		t.join(id, Domain(id))
	default:
		d := t.domainNamed(value)
		if t.Alone(d) {
			c.markChanged(c.nodes[t.sole[d]])
		}
		t.join(id, d)
	}
}

// domainNamed returns the domain for a value. If it is new, a node must join it.
func (t *Topology) domainNamed(value string) Domain {
	d, known := t.byValue[value]
	if !known {
		if last := len(t.free) - 1; last >= 0 {
			d, t.free = t.free[last], t.free[:last]
		} else {
			d = Domain(len(t.values))
			t.makeRoom(len(t.values) + 1)
		}
		t.values[d], t.byValue[value] = value, d
	}
	return d
}

func (t *Topology) join(id nodeset.ID, d Domain) {
	switch {
	case t.groups[d] != nil:
		t.groups[d].Add(id)
	case t.Alone(d):
		t.groups[d] = &nodeset.Group{}
		t.groups[d].Add(t.sole[d])
		t.groups[d].Add(id)
		t.setSole(d, notOne)
		t.shared.Add(d)
	default:
		t.setSole(d, id)
		t.domains++
	}
	t.domainOf[id] = d
	t.covered.Add(id)
	t.size++
	t.moves++
}

func (t *Topology) leave(id nodeset.ID) {
	d := t.domainOf[id]
	if nodes := t.groups[d]; nodes != nil {
		nodes.Remove(id)
		if nodes.Len() == 1 {
			t.setSole(d, nodes.First())
			t.groups[d] = nil
			t.shared.Remove(d)
		}
	} else {
		t.setSole(d, notOne)
		t.domains--
		if t.key.Mode != ByNode {
			delete(t.byValue, t.values[d])
			t.values[d], t.free = "", append(t.free, d)
		}
	}
	t.domainOf[id] = NoDomain
	t.covered.Remove(id)
	t.size--
	t.moves++
}

func (t *Topology) setSole(d Domain, id nodeset.ID) {
	if t.Alone(d) {
		t.alone.Remove(t.sole[d])
	}
	t.sole[d] = id
	if t.Alone(d) {
		t.alone.Add(id)
	}
}

// addNodes adds a domain's nodes to a set, and removeNodes removes them.
func (t *Topology) addNodes(d Domain, set nodeset.Set) {
	if t.Alone(d) {
		set.Add(t.sole[d])
	} else {
		t.groups[d].AddTo(set)
	}
}

func (t *Topology) removeNodes(d Domain, set nodeset.Set) {
	if t.Alone(d) {
		set.Remove(t.sole[d])
	} else {
		t.groups[d].RemoveFrom(set)
	}
}
