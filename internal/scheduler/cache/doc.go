// Package cache is the indexed state that scheduling reads: nodes under dense ids,
// pods reduced to shared specs and label groups, and counters that follow every
// assignment, so that no plugin has to scan pods.
//
// Every index is a function of the objects now in the cache. Setting the old
// objects again therefore undoes any change. Shared entries are reference counted:
// whoever calls a Hold method must call the matching Release.
//
// A Cache is not safe for concurrent use. It keeps the objects that it is given,
// and neither it nor the caller may modify them afterwards.
//
// # Where things are
//
//	Objects in    cache.go, nodes.go, pods.go, namespaces.go, budgets.go, defaultselector.go
//	Nodes         nodeindex.go, nameorder.go, resources.go, nodemeasure.go, topology.go
//	Pods          spec.go, requests.go, tolerations.go, nodeaffinity.go, affinityterms.go, shape.go, keys.go
//	Counting      labelgroups.go, selectors.go, counters.go, domaincounts.go, levels.go
//	Claims        volumes.go and devices.go, which listen to packages volumes and dra
//	Invalidation  invalidation.go, nodereads.go; observers.go for the fields that only custom rules read
//
// # Invalidation
//
// The cache calls nobody back. A reader keeps, beside each result, the position or
// value of the signals that it depends on, and compares them before it uses the
// result again. A needless signal costs time. A missing one gives a wrong
// placement, or leaves a pod unschedulable for ever.
//
// To report a change, call the first of these that fits. Each also increments Version.
//
//	The change                                Call             Signals
//	----------------------------------------  ---------------  --------------------------------
//	may alter the static answer of any node   changeEveryNode  Structure, Epoch; both journals invalidated
//	(a DeviceClass; DRA turned on or off)
//	is to which resources any node offers     changeStructure  Structure, Epoch
//	is to the set of nodes, or to a node's    newEpoch, then   Epoch, ChangedNodes, FreedNodes
//	object                                    markFreed        (not FreedNodes if only its images differ)
//	is on one node, and may let a pod fit     markFreed        ChangedNodes, FreedNodes
//	(a pod or nomination leaves, a victim is
//	marked, devices or attach limits change)
//	is on one node, and cannot                markChanged      ChangedNodes
//	(a pod is assigned, nominated or starts;
//	it gets labels that no counter reads)
//	is to something that belongs to no node   advance          its Generation, AnyGeneration
//	(a claim, a StorageClass, shared slices)
//	is to a namespace's labels                namespaceChanged Structure, Epoch, NamespaceVersion
//	is to what preemption reads of a budget   budgetChanged    BudgetVersion
//	alters only which shape a pod has         version++ and    none but selectorVersion, below
//	(a Service, a controller's selector)      selectorVersion++
//
// Besides, increment selectorVersion when an affinity term, a Service, a controller, a budget
// or a namespace may come to select other pods; and invalidate ChangedNodes when the name
// ranks are renumbered. A node update in none of the nodeFields signals nothing,
// unless an Observer can see it. An arrival calls markFreed once FreeOnArrival has been called.
//
// Between BeginTrial and EndTrial, as while the members of a group are tried, every signal is given but
// FreedNodes. A trial therefore requeues nothing, and it ends no program that does not read claims.
//
// The readers are these:
//
//	Signal             Reader, and what it does when the signal moves
//	-----------------  ---------------------------------------------------------------
//	Version            The engine drops a decision, or a shape's last fit error, as outdated.
//	Structure          Every program is compiled again.
//	Epoch              A program brings its node sets and DomainCounts up to date when it is next used. One that has
//	                   read the nodes in any other way is compiled again: see NoteNodeReads.
//	ChangedNodes       Rankings, node trees, preemption costs, each nodeMeasure and DeviceFeasibility
//	                   recompute the listed nodes, or all if the journal has lost their place.
//	FreedNodes         The engine tries its unschedulable pods on the listed nodes.
//	A Generation       A program that added it to its dependencies is compiled again, and
//	                   its rankings are dropped. A pod with it among its RequeueTriggers is retried.
//	AnyGeneration      The engine looks at those triggers; while it stands still, it need not.
//	DomainCounts       Arrivals, Departures and Rises tell whether a change on another node may help
//	                   an unschedulable pod. They move by themselves as pods are assigned.
//	NamespaceVersion   Part of the digest of what a program's filters read of other nodes.
//	BudgetVersion      Preemption candidates are computed again.
//	selectorVersion    A LabelGroup looks up again which selectors match it, and writes its shape key anew.
//
// # Keys
//
// Pods with equal keys share one Spec, one Shape and so one program. A plugin may
// therefore read of the incoming pod only what its Shape holds, and the keys must
// cover all of that: keyBuilder.spec what parseSpec reads, ShapeKey what HoldShape adds.
// Likewise differingFields must compare every field of a node that is read.
// The tests in keys_test.go change each field of a pod and of a node in turn to check this.
package cache
