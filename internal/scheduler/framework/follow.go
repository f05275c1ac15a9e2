package framework

import "github.com/berth-sched/berth/internal/scheduler/nodeset"

// A plugin that reads the cluster's nodes while it compiles has the program compiled again after any change to a node.
// The cache notices that by itself. Reads within the functions of this file do not count: those are run
// again instead, in the order in which they were given, which costs far less.

// Follow calls update now and after each change to a node. If it then reports false, the program is compiled again.
func (cc *Compiler) Follow(update func() bool) {
	unnoticed(cc, update)
	cc.follow(update)
}

// Assume returns what read does, and has the program compiled again once that is something else.
func Assume[T comparable](cc *Compiler, read func() T) T {
	value := unnoticed(cc, read)
	cc.follow(func() bool { return read() == value })
	return value
}

// Given reports whether a condition holds that allows a shortcut. If so, the program is compiled again once it does not.
func (cc *Compiler) Given(condition func() bool) bool {
	holds := unnoticed(cc, condition)
	if holds {
		cc.follow(condition)
	}
	return holds
}

func unnoticed[T any](cc *Compiler, read func() T) T {
	defer cc.Cluster.NoteNodeReads(cc.Cluster.NoteNodeReads(nil))
	return read()
}

func (cc *Compiler) follow(update func() bool) {
	// A plugin may use its Compiler later on, to explain a refusal.
	if !cc.compiled {
		cc.followers = append(cc.followers, update)
	}
}

// Derive returns a set of the nodes that fill adds to it, now and after each change to a node.
func (cc *Compiler) Derive(fill func(nodeset.Set)) nodeset.Set {
	set := cc.Cluster.NoNodes()
	cc.Follow(func() bool {
		set.Clear()
		fill(set)
		return true
	})
	return set
}
