package live

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/extender"
)

// lateBinding is how long room stays reserved for an unconditional binding whose outcome is not known.
const lateBinding = 10 * time.Second

// conditional reports whether the binding depends on the pod's version. That of
// a pod with extenders cannot: they may bind it themselves, and many write to
// the pod each time that they are asked, which would void one binding after another.
func (b *binding) conditional() bool { return b.p.desk == nil }

func (b *binding) delegated() bool { return b.p.desk != nil && b.p.desk.panel.Binds() }

// handOff lets the pod's extender bind it, or else binds it whatever its version.
func (b *binding) handOff(ctx context.Context, api *api) error {
	pod := b.decision.Pod
	if handled, err := b.p.desk.panel.Bind(ctx, pod, b.decision.Node); handled {
		return err
	}
	return api.bind(ctx, pod, "", b.decision.Node)
}

// handOffFailed frees the room at once if the pod will surely not be bound.
// Nothing can void such a binding, so otherwise it gives the watch time to show it.
func (b *binding) handOffFailed(err error) {
	b.s.report(b.p, verdict{reason: v1.PodReasonSchedulerError, message: "binding: " + err.Error()}, rankVerdict)
	if _, refused := errors.AsType[extender.Refusal](err); refused || rejected(err) || turnedAway(err) {
		b.fail(err)
		return
	}
	b.s.after(lateBinding, func() {
		if b.current() {
			b.fail(err)
		}
	})
}
