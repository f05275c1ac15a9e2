package scheduler

import (
	"container/heap"
	"context"
	"math"
	"slices"

	utilnet "k8s.io/apimachinery/pkg/util/net"
)

const (
	// statusSlots bounds the conditions and events in flight.
	statusSlots = 8
	// maxStatusBacklog is how many of them may wait before they stop yielding to bindings.
	maxStatusBacklog = 20000
	// statusShare is how many bindings may go ahead of the next condition or event in a burst.
	statusShare = 64
)

// An apiCall is one or more requests to the API server or an extender. start and finish run on
// the loop and send does not, so send may touch nothing but the call itself and the client.
type apiCall interface {
	callType() callType
	// start is called just before send, and reports whether the call is still wanted.
	start() bool
	send(ctx context.Context) error
	finish(err error)
}

// Ranks in the status queue. In the others the rank is the pod's priority.
const (
	rankEvent int32 = iota
	rankRefresh
	rankCondition
)

// callQueues hold the calls that wait to be sent.
type callQueues struct {
	bindQueue      callQueue // all that gives out or frees capacity: bindings, evictions and nominations
	statusQueue    callQueue // conditions and events
	extenderQueues []*extenderQueue

	// launch sends a call that has started, and has the loop finish it.
	launch func(context.Context, *callQueue, apiCall)
	// idleSenders is read by each goroutine that has sent a call and waits for another.
	idleSenders chan func()
	// callDropped is set when a call was no longer wanted, which may have queued a pod or another call.
	callDropped bool
	// statusPassedOver counts the calls of the bind queue since the last of the status queue.
	statusPassedOver int
	// awaitsToken is set while a timer is running to wake the loop for the next token.
	awaitsToken bool
}

// canBindAtOnce reports whether a binding that was queued now would be sent in this turn.
func (s *scheduler) canBindAtOnce() bool {
	return len(s.bindQueue.waiting) == 0 && s.bindQueue.inFlight < s.opts.Concurrency && s.lease.Check() == nil && s.hasTokens(1)
}

// dispatch starts as many calls as there are slots and tokens for. Only an attempt
// shows that no pod waits for a decision, since that is when the engine requeues unschedulable ones.
func (s *scheduler) dispatch(ctx context.Context, podsMayWait bool) {
	if s.phase == stopping {
		s.dispatchStatus(ctx, max(s.opts.Concurrency, statusSlots), 1)
		return
	}
	if s.phase != deciding || s.lease.Check() != nil {
		return
	}
	if len(s.statusQueue.waiting) > maxStatusBacklog {
		s.dispatchStatus(ctx, max(s.opts.Concurrency, statusSlots), 1)
	} else if s.statusPassedOver >= statusShare {
		s.dispatchStatus(ctx, 1, 1)
	}
	for _, q := range s.extenderQueues {
		s.dispatchExtender(ctx, q)
	}
	for s.bindQueue.canStart(s.opts.Concurrency) && s.hasTokens(1) {
		call := s.startNext(&s.bindQueue)
		if call != nil {
			s.statusPassedOver++
			s.launch(s.limiter.Take(ctx), &s.bindQueue, call)
		}
	}
	switch {
	case !podsMayWait && len(s.bindQueue.waiting) == 0:
		s.dispatchStatus(ctx, statusSlots, 1)
	case s.bindQueue.inFlight == 0 || s.statusQueue.nextRank() > rankEvent:
		// An event costs the server about as much as a binding, so in a burst only conditions go beyond their share.
		s.dispatchStatus(ctx, 1, 2) // it leaves a token for the next binding
	}
}

// dispatchStatus starts conditions and events for as long as there are so many tokens.
func (s *scheduler) dispatchStatus(ctx context.Context, slots, tokens int) {
	for s.statusQueue.canStart(slots) && s.hasTokens(tokens) {
		call := s.startNext(&s.statusQueue)
		if call != nil {
			s.statusPassedOver = 0
			s.launch(s.limiter.Take(ctx), &s.statusQueue, call)
		}
	}
}

// hasTokens reports whether the rate limit would let n requests go now. If not even one, it sets a timer for the next token.
func (s *scheduler) hasTokens(n int) bool {
	delay := s.limiter.Delay(n)
	if delay > 0 && n == 1 && !s.awaitsToken {
		s.awaitsToken = true
		s.after(delay, func() { s.awaitsToken = false })
	}
	return delay == 0
}

// startNext takes the first call off a queue. It returns nil if that is no longer wanted.
func (s *scheduler) startNext(q *callQueue) apiCall {
	call := heap.Pop(&q.waiting).(queuedCall).call
	wanted := call.start()
	if !wanted {
		s.callDropped = true
		return nil
	}
	q.inFlight++
	return call
}

func (s *scheduler) sendInBackground(ctx context.Context, q *callQueue, call apiCall) {
	send := func() {
		began := s.clock.Now()
		err := call.send(ctx)
		s.metrics.called(call.callType(), err, s.clock.Since(began))
		s.post(func() { q.finish(call, err) })
	}
	select {
	case s.idleSenders <- send:
	default:
		go s.keepSending(send)
	}
}

// keepSending outlasts its first call, as a new goroutine would have to grow its stack for each request.
func (s *scheduler) keepSending(send func()) {
	for {
		send()
		select {
		case send = <-s.idleSenders:
		case <-s.ended:
			return
		}
	}
}

func (c *callQueues) allQueues() []*callQueue {
	all := []*callQueue{&c.bindQueue, &c.statusQueue}
	for _, q := range c.extenderQueues {
		all = append(all, &q.calls, &q.bindings)
	}
	return all
}

// hasNoBindingInFlight reports whether nothing that gives out or frees capacity is in flight.
func (c *callQueues) hasNoBindingInFlight() bool {
	return c.bindQueue.inFlight == 0 && !slices.ContainsFunc(c.extenderQueues, func(q *extenderQueue) bool { return q.bindings.inFlight > 0 })
}

// logFailure notes an outage. It logs only some failures, since an outage fails thousands of calls alike.
func (s *scheduler) logFailure(call apiCall, pod string, err error) {
	if utilnet.IsConnectionRefused(err) {
		s.lastUnreachable = s.clock.Now()
	}
	s.failureLog.Do(func() { s.log.Warn("write failed", "call", call.callType(), "pod", pod, "err", err) })
}

// A callQueue orders calls by rank, highest first, and then by arrival.
type callQueue struct {
	waiting  callHeap
	arrivals uint64
	inFlight int
}

func (q *callQueue) push(call apiCall, rank int32) {
	q.arrivals++
	heap.Push(&q.waiting, queuedCall{call, rank, q.arrivals})
}

func (q *callQueue) canStart(slots int) bool { return len(q.waiting) > 0 && q.inFlight < slots }

// nextRank returns that of the first call, or the least if none waits.
func (q *callQueue) nextRank() int32 {
	if len(q.waiting) == 0 {
		return math.MinInt32
	}
	return q.waiting[0].rank
}

func (q *callQueue) finish(call apiCall, err error) {
	q.inFlight--
	call.finish(err)
}

func (q *callQueue) empty() bool { return q.inFlight == 0 && len(q.waiting) == 0 }

type queuedCall struct {
	call    apiCall
	rank    int32
	arrival uint64
}

// callHeap implements heap.Interface.
type callHeap []queuedCall

func (h callHeap) Len() int      { return len(h) }
func (h callHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *callHeap) Push(x any)   { *h = append(*h, x.(queuedCall)) }

func (h callHeap) Less(i, j int) bool {
	if h[i].rank != h[j].rank {
		return h[i].rank > h[j].rank
	}
	return h[i].arrival < h[j].arrival
}

func (h *callHeap) Pop() any {
	end := len(*h) - 1
	last := (*h)[end]
	(*h)[end] = queuedCall{}
	*h = (*h)[:end]
	return last
}
