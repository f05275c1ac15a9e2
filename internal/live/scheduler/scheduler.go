package scheduler

import (
	"context"
	"log/slog"
	"maps"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"github.com/berth-sched/berth/internal/input/snapshot"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/fieldmask"
	"github.com/berth-sched/berth/internal/live/client"
	"github.com/berth-sched/berth/internal/scheduler/custom"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/scheduler/extender"
	"github.com/berth-sched/berth/internal/scheduler/plugins"
)

const (
	inboxSize = 4096
	// tick is how often the loop looks for work that has become due.
	tick = 250 * time.Millisecond
	// pollInterval is how often a goroutine that waits for the loop asks it.
	pollInterval = 20 * time.Millisecond
	// levelTrace logs each change that the loop sees and each binding that it sends, in its own order.
	levelTrace = slog.LevelDebug - 4
)

// phase is what a scheduler may do.
type phase int

const (
	following phase = iota // keeps its caches warm and writes nothing
	deciding
	stopping // sends nothing more but events
)

// scheduler is the state of one Run.
type scheduler struct {
	// ruleFields are those that custom rules read, and that trimming would drop.
	ruleFields fieldmask.Fields

	opts      Options
	clock     clock.WithTickerAndDelayedExecution
	api       *client.Client
	limiter   *client.Limiter
	lease     *client.Lease // nil without an election
	log       *slog.Logger
	tracing   bool // whether levelTrace is on
	metrics   *metrics
	extenders extender.Chain
	inbox     chan func()
	ended     chan struct{} // closed when the loop has returned
	ready     atomic.Bool
	lastTick  atomic.Pointer[time.Time]

	// The rest belongs to the loop.
	phase         phase
	engine        *engine.Engine
	objects       map[types.UID]kube.Object // all that the engine holds
	nodes         map[string]*v1.Node
	pending       map[types.UID]*pendingPod // unbound pods, of any scheduler
	succeeded     map[types.UID]*v1.Pod     // members of groups
	groupStatuses map[types.UID]*groupStatus
	// unavailable holds the names of the optional kinds that the server does not serve, or forbids.
	unavailable sets.Set[string]
	// generation grows with each change that can invalidate a decision: a watch event, or a reservation made or freed.
	generation uint64
	// lowestPriority is that of any unbound pod so far, and at most 0.
	lowestPriority int32

	callQueues
	unconfirmed  sets.Set[*binding] // reservations that the API server has not accepted yet
	dependents   dependents
	bindFailures bindFailures
	preBinds     preBinds
	allocations  inFlightAllocations
	failureLog   rate.Sometimes
	// lastUnreachable is when the API server last refused a connection.
	lastUnreachable time.Time

	refresh            statusRefresh
	diagnoses          diagnosisPass
	diagnosisPanicked  bool
	lastEventRenewal   time.Time
	preemptionBackoffs preemptionBackoffs
	quarantined        map[types.UID]time.Time // workloads whose pods are not tried until then, after a panic
	taints             *taintEvictor           // nil unless it is on and the scheduler decides
	shadow             *shadow                 // nil unless it watches another scheduler
}

func newScheduler(opts Options) *scheduler {
	s := &scheduler{
		opts:               opts,
		clock:              opts.Clock,
		limiter:            client.NewLimiter(opts.QPS, opts.Burst, opts.Clock),
		log:                opts.Logger,
		tracing:            opts.Logger.Enabled(context.Background(), levelTrace),
		metrics:            newMetrics(opts.Names()...),
		inbox:              make(chan func(), inboxSize),
		ended:              make(chan struct{}),
		engine:             newEngine(opts),
		objects:            map[types.UID]kube.Object{},
		nodes:              map[string]*v1.Node{},
		pending:            map[types.UID]*pendingPod{},
		succeeded:          map[types.UID]*v1.Pod{},
		groupStatuses:      map[types.UID]*groupStatus{},
		unavailable:        sets.New[string](),
		unconfirmed:        sets.New[*binding](),
		dependents:         dependents{groups: map[string]*dependentGroup{}},
		bindFailures:       bindFailures{},
		preBinds:           preBinds{},
		allocations:        inFlightAllocations{byClaim: map[types.UID][]*inFlightAllocation{}},
		failureLog:         rate.Sometimes{First: 10, Interval: time.Second},
		refresh:            newStatusRefresh(),
		preemptionBackoffs: preemptionBackoffs{},
		quarantined:        map[types.UID]time.Time{},
	}
	s.ruleFields = custom.FieldsOf(opts.Profiles).Without(snapshot.AlwaysKept())
	s.launch, s.idleSenders = s.sendInBackground, make(chan func())
	s.lastTick.Store(new(s.clock.Now()))
	return s
}

func newEngine(opts Options) *engine.Engine {
	return engine.New(engine.Options{
		SchedulerNames: opts.Names(), Profiles: opts.Profiles, DefaultProfile: plugins.DefaultProfile(),
		Groups: engine.GroupOptions{TopologyAware: opts.TopologyAware, HoldRoom: opts.HoldRoomForGangs},
	})
}

// loop takes turns until ctx is done, and sleeps while there is nothing to do.
func (s *scheduler) loop(ctx context.Context) {
	defer close(s.ended)
	ticker := s.clock.NewTicker(tick)
	defer ticker.Stop()
	for ctx.Err() == nil {
		busy := s.turn(ctx)
		if busy && s.clock.Since(*s.lastTick.Load()) < tick {
			continue
		}
		select {
		case f := <-s.inbox:
			f()
		case <-ticker.C():
			s.onTick(s.clock.Now())
		case <-ctx.Done():
		}
	}
}

// turn empties the inbox, decides at most one pod, and sends its binding. No change is taken in between
// those last two, so the binding is as current as it can be. It reports whether there may be more to do.
func (s *scheduler) turn(ctx context.Context) (busy bool) {
	for range len(s.inbox) {
		(<-s.inbox)()
	}
	s.callDropped = false
	s.dispatch(ctx, true)
	if s.phase == deciding && s.canBindAtOnce() {
		dependentsDue := s.retryDependent()
		podsWait := s.scheduleOne() || dependentsDue
		busy = podsWait || s.refreshOne() || s.diagnoseOne()
		s.dispatch(ctx, podsWait)
	}
	return busy || s.callDropped
}

func (s *scheduler) onTick(now time.Time) {
	s.lastTick.Store(&now)
	s.preemptionBackoffs.expire(now)
	s.bindFailures.expire(now)
	s.checkAllPreBinds()
	maps.DeleteFunc(s.quarantined, func(_ types.UID, until time.Time) bool { return now.After(until) })
	if s.phase != deciding {
		return
	}
	s.renewEvents(now)
	s.dependents.retryPeriodically(now)
	if s.taints != nil {
		s.taints.evictDue(now)
	}
}

func (s *scheduler) startDeciding() {
	s.phase = deciding
	s.log.Info("scheduling", "schedulerName", strings.Join(s.opts.Names(), ","), "nodes", len(s.nodes))
	s.markScheduledGroups()
	if s.opts.TaintEviction {
		s.taints = newTaintEvictor(s)
	}
}

// post has the loop run f. The loop itself must not call it.
func (s *scheduler) post(f func()) {
	select {
	case s.inbox <- f:
	case <-s.ended:
	}
}

// after has the loop run f when delay has passed.
func (s *scheduler) after(delay time.Duration, f func()) {
	s.clock.AfterFunc(delay, func() { s.post(f) })
}

// call is post, but returns only once f has run or the loop has ended.
func (s *scheduler) call(f func()) {
	ran := make(chan struct{})
	s.post(func() {
		f()
		close(ran)
	})
	select {
	case <-ran:
	case <-s.ended:
	}
}

// await reports whether holds, which the loop runs, came true before ctx was done.
func (s *scheduler) await(ctx context.Context, holds func() bool) bool {
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (ok bool, _ error) {
		s.call(func() { ok = holds() })
		return ok, nil
	}) == nil
}

// trace logs a line about an object at levelTrace.
func (s *scheduler) trace(message string, obj kube.Object, attrs ...slog.Attr) {
	if s.tracing {
		s.log.LogAttrs(context.Background(), levelTrace, message, append([]slog.Attr{
			slog.String("kind", kube.KindOf(obj).Kind), slog.String("object", client.Name(obj)), slog.String("resourceVersion", obj.GetResourceVersion()),
		}, attrs...)...)
	}
}
