package scheduler

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"

	"github.com/berth-sched/berth/internal/live/client"
	"github.com/berth-sched/berth/internal/live/serving"
)

const (
	// flushTimeout is how long a stopping scheduler goes on writing events. With
	// the timeout of a request it stays under a pod's default grace period.
	flushTimeout = 10 * time.Second
	// maxStall is how long the loop may be stuck before the scheduler counts as dead.
	maxStall = time.Minute
)

// Run schedules pods until ctx is done. It then finishes the bindings in
// flight, gives up its lease, writes the remaining events, and returns nil.
// If it loses the lease it stops at once and returns an error.
func Run(ctx context.Context, config *rest.Config, opts Options) error {
	s, err := connect(config, opts)
	if err != nil {
		return err
	}
	return s.run(ctx, s.startDeciding)
}

func connect(config *rest.Config, opts Options) (*scheduler, error) {
	opts = opts.withDefaults()
	err := opts.validate()
	if err != nil {
		return nil, err
	}
	s := newScheduler(opts)
	s.lease, err = client.NewLease(config, opts.Election, s.metrics.LeaderStatus, s.clock)
	if err != nil {
		return nil, err
	}
	s.api, err = client.New(config, client.Options{
		Bindings:    opts.Concurrency,
		ContentType: opts.ContentType, AcceptContentTypes: opts.AcceptContentTypes, Limiter: s.limiter, Lease: s.lease,
	})
	if err != nil {
		return nil, err
	}
	return s, s.connectExtenders()
}

// run follows the cluster until ctx is done. It has the loop call begin once
// it knows the cluster and, if there is a lease, holds that.
func (s *scheduler) run(ctx context.Context, begin func()) error {
	ctx = logr.NewContextWithSlogLogger(ctx, s.log)
	informers, err := newInformers(s)
	if err != nil {
		return err
	}
	stopServing, err := s.endpoints().Serve(ctx, s.opts.Listen, s.opts.Secure, s.log)
	if err != nil {
		return err
	}
	defer stopServing()

	// The loop and the informers outlast ctx, since the orderly stop needs them.
	background, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	defer running.Wait()
	defer abort(nil)
	running.Go(func() { s.loop(background) })
	running.Go(func() { informers.run(background) })

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(background, cancel)
	if informers.awaitSync(ctx) {
		// Listing leaves much garbage, whose collection would otherwise slow the first bindings.
		runtime.GC()
		if s.lease == nil {
			s.post(begin) // before it is ready, so that nothing that follows is missed
		}
		s.ready.Store(true)
		if s.opts.Ready != nil {
			s.opts.Ready()
		}
		if s.lease != nil && s.lease.Acquire(ctx, abort) && informers.catchUp(ctx) {
			s.post(begin)
		}
		<-ctx.Done()
	}
	s.stop(background)
	if cause := context.Cause(background); errors.Is(cause, client.ErrLeaseLost) {
		return cause
	}
	return nil
}

// stop ends the scheduler's work in order. Events wait until the lease is
// free, as they cannot conflict with what the next leader does.
func (s *scheduler) stop(ctx context.Context) {
	s.ready.Store(false)
	s.log.Info("stopping")
	s.call(func() { s.phase = stopping })
	s.await(ctx, s.hasNoBindingInFlight)
	s.lease.Release(ctx)
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	if !s.await(ctx, s.statusQueue.empty) {
		s.log.Warn("stopped before all events were written")
	}
}

func (s *scheduler) endpoints() serving.Endpoints {
	return serving.Endpoints{
		Alive:        func() bool { return s.clock.Since(*s.lastTick.Load()) < maxStall },
		Ready:        s.ready.Load,
		Metrics:      s.metrics,
		BeforeScrape: func() { s.call(s.setGauges) },
	}
}
