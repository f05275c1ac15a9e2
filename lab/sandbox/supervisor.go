package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// A supervisor runs components, and stops them in reverse order so that none
// outlives what it depends on.
type supervisor struct {
	ctx   context.Context // ends on an interrupt, or with the first failure as its cause
	fail  context.CancelCauseFunc
	stops []func()
}

func newSupervisor(ctx context.Context) *supervisor {
	ctx, fail := context.WithCancelCause(ctx)
	return &supervisor{ctx: ctx, fail: fail}
}

// run starts a component, which must run until its context ends. The returned
// context ends when the component has.
func (s *supervisor) run(name string, component func(context.Context) error) context.Context {
	ctx, cancel := context.WithCancel(context.WithoutCancel(s.ctx))
	alive, ended := context.WithCancelCause(context.Background())
	go func() {
		err := component(ctx)
		if err == nil {
			err = errors.New("no reason given")
		}
		if ctx.Err() == nil {
			s.fail(fmt.Errorf("%s stopped: %w", name, err))
		}
		ended(err)
	}()
	s.stops = append(s.stops, func() {
		cancel()
		<-alive.Done()
	})
	return alive
}

func (s *supervisor) stop() {
	for _, stop := range slices.Backward(s.stops) {
		stop()
	}
	s.fail(nil)
}

// await polls until check passes, and else returns its last complaint.
func await(ctx context.Context, what string, check func(context.Context) error) error {
	const interval, patience = 50 * time.Millisecond, 4 * time.Minute
	var complaint error
	err := wait.PollUntilContextTimeout(ctx, interval, patience, true, func(ctx context.Context) (bool, error) {
		complaint = check(ctx)
		return complaint == nil, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", what, errors.Join(err, complaint))
	}
	return nil
}
