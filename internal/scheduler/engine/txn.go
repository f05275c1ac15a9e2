package engine

import (
	"reflect"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/cache"
)

// A Txn is a stretch of changes to an engine that can be taken back together, at a cost that grows
// with the changes alone. Any method of the engine may be called while it is open, including Begin.
// Ending a transaction also ends those within it, and ending one that has ended does nothing, so
// that Rollback can be deferred.
type Txn struct {
	engine *Engine
	serial uint64
}

// An undoLog holds what the open transactions need to roll back. Outside of them it holds nothing.
type undoLog struct {
	open    []savepoint // the outermost first
	begun   uint64
	objects []savedObject
	pods    []savedPod
	copies  []*cache.Pod // see copies.go
}

// A savepoint is where the log stood at Begin, with the state that is small enough to copy whole.
type savepoint struct {
	serial                uint64
	objects, pods, copies int
	arrived               uint64
	claims                claimState
	requeue               requeueState
}

// A savedObject is the object that was under a key, or nil, with the one that replaced or removed it.
type savedObject struct {
	key         objectKey
	old, latest runtime.Object
}

// A savedPod is an entry as it was before its first change in a transaction.
type savedPod struct {
	entry                 *entry
	object                *v1.Pod
	node, nominated       string
	reservations          *reservations
	state                 state
	victim, untried, held bool
}

// Begin opens a transaction.
func (e *Engine) Begin() Txn {
	l := &e.log
	l.begun++
	l.open = append(l.open, savepoint{l.begun, len(l.objects), len(l.pods), len(l.copies), e.arrived, e.saveClaimState(), e.saveRequeueState()})
	return Txn{e, l.begun}
}

// Commit ends the transaction and keeps its changes. An enclosing one can still take them back.
func (t Txn) Commit() {
	l := &t.engine.log
	_, wasOpen := l.close(t.serial)
	if wasOpen && len(l.open) == 0 {
		l.truncate(savepoint{})
	}
}

// Rollback ends the transaction, and puts back the objects, the pods with their nodes, nominations and
// reservations, the marks on victims, and the queue in its order. Only the Version is not as before.
func (t Txn) Rollback() {
	e, l := t.engine, &t.engine.log
	start, ok := l.close(t.serial)
	if !ok {
		return
	}
	enclosing := l.open
	l.open = nil // so that the changes below are not logged
	for _, p := range slices.Backward(l.copies[start.copies:]) {
		e.cluster.Untrack(p)
	}
	for _, saved := range slices.Backward(l.objects[start.objects:]) {
		if saved.old != nil {
			e.setObject(saved.key, saved.old)
		} else {
			e.removeObject(saved.key, saved.latest)
		}
	}
	for i := len(l.pods) - 1; i >= start.pods; i-- {
		e.restorePod(&l.pods[i])
		l.pods[i].entry.savedAt = int32(i)
	}
	e.restoreClaimState(start.claims)
	// An unschedulable pod is grouped by its shape, which depends on everything else, and so comes last.
	for i := start.pods; i < len(l.pods); i++ {
		if saved := &l.pods[i]; saved.state == unschedulable && int(saved.entry.savedAt) == i {
			e.markUnschedulable(saved.entry, nil, true)
			saved.entry.untried = saved.untried
		}
	}
	e.restoreRequeueState(start.requeue)
	e.arrived, l.open = start.arrived, enclosing
	l.truncate(start)
}

// close ends a transaction and those within it, if it is open.
func (l *undoLog) close(serial uint64) (start savepoint, ok bool) {
	for i, start := range slices.Backward(l.open) {
		if start.serial == serial {
			l.open = slices.Delete(l.open, i, len(l.open))
			return start, true
		}
	}
	return savepoint{}, false
}

func (l *undoLog) truncate(to savepoint) {
	l.objects, l.pods = slices.Delete(l.objects, to.objects, len(l.objects)), slices.Delete(l.pods, to.pods, len(l.pods))
	l.copies = slices.Delete(l.copies, to.copies, len(l.copies))
}

// save must be called before any change to an entry.
func (e *Engine) save(p *entry) {
	if len(e.log.open) > 0 {
		e.log.savePod(p)
	}
}

func (l *undoLog) savePod(p *entry) {
	if at := int(p.savedAt); at >= l.open[len(l.open)-1].pods && at < len(l.pods) && l.pods[at].entry == p {
		return
	}
	p.savedAt = int32(len(l.pods))
	l.pods = append(l.pods, savedPod{p, p.Object, p.NodeName(), p.NominatedName(), p.reservations, p.state, p.victim, p.untried, p.held})
}

// restorePod puts an entry back as it was, except that an unschedulable one is left off the queue.
func (e *Engine) restorePod(saved *savedPod) {
	p := saved.entry
	switch {
	case saved.state == unknown:
		if p.state != unknown {
			e.removePod(p)
		}
		return
	case p.state == unknown:
		p.Pod = cache.Pod{}
		e.track(p, saved.object)
	case p.Object != saved.object:
		e.update(p, saved.object)
	}
	e.cluster.Assign(&p.Pod, saved.node)
	e.cluster.Nominate(&p.Pod, saved.nominated)
	e.markVictim(p, saved.victim)
	e.markHeld(p, saved.held)
	e.setReservations(p, saved.reservations)
	if saved.state == unschedulable {
		e.move(p, popped)
	} else {
		e.move(p, saved.state)
	}
}

// An objectKey names an object other than a pod that is pending or running.
type objectKey struct {
	kind            reflect.Type
	custom          schema.GroupKind // tells apart the kinds that share a type
	namespace, name string
}

func objectKeyOf(obj runtime.Object) objectKey {
	if claim, ok := obj.(*UncheckedClaim); ok {
		obj = claim.PersistentVolumeClaim
	}
	key := objectKey{kind: reflect.TypeOf(obj)}
	if custom, ok := obj.(*kube.Custom); ok {
		key.custom = custom.GroupVersionKind().GroupKind()
	}
	if meta, ok := obj.(metav1.Object); ok {
		key.namespace, key.name = meta.GetNamespace(), meta.GetName()
	}
	return key
}

func (e *Engine) setObject(key objectKey, obj runtime.Object) {
	e.saveObject(key, obj)
	e.objects[key] = obj
	e.cluster.Set(obj)
	e.groupObjectChanged(obj, true)
}

func (e *Engine) removeObject(key objectKey, obj runtime.Object) {
	e.saveObject(key, obj)
	if old := e.objects[key]; old != nil {
		e.groupObjectChanged(old, false)
	}
	delete(e.objects, key)
	e.cluster.Remove(obj)
}

func (e *Engine) saveObject(key objectKey, latest runtime.Object) {
	if l := &e.log; len(l.open) > 0 {
		l.objects = append(l.objects, savedObject{key, e.objects[key], latest})
	}
}
