package client

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	clocktesting "k8s.io/utils/clock/testing"
)

const renewDeadline = 10 * time.Second

// memoryLock is a Lease without a server. A write takes latency.
type memoryLock struct {
	resourcelock.Interface
	clock   *clocktesting.FakeClock
	latency time.Duration
	holder  string
}

func (*memoryLock) Identity() string { return "me" }

func (l *memoryLock) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	return &resourcelock.LeaderElectionRecord{HolderIdentity: l.holder}, nil, nil
}

func (l *memoryLock) Update(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	l.clock.Step(l.latency)
	l.holder = record.HolderIdentity
	return nil
}

type fenceFixture struct {
	t *testing.T
	*memoryLock
	lock *renewalLock
	// connecting is how long a request waits for its connection.
	connecting time.Duration
	takenOver  bool
}

func newFenceFixture(t *testing.T) *fenceFixture {
	f := &fenceFixture{t: t, memoryLock: &memoryLock{clock: clocktesting.NewFakeClock(time.Now())}}
	f.lock = &renewalLock{Interface: f.memoryLock, clock: f.clock, validFor: renewDeadline, onTakenOver: func() { f.takenOver = true }}
	return f
}

func (f *fenceFixture) renew() {
	if err := f.lock.Update(f.t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: "me"}); err != nil {
		f.t.Fatal(err)
	}
}

// RoundTrip plays the network.
func (f *fenceFixture) RoundTrip(r *http.Request) (*http.Response, error) {
	f.clock.Step(f.connecting)
	_, err := io.ReadAll(r.Body)
	return &http.Response{Body: http.NoBody}, err
}

func (f *fenceFixture) wantSent(ctx context.Context, when, method string, want bool) {
	f.t.Helper()
	request, _ := http.NewRequestWithContext(ctx, method, "/", strings.NewReader("body"))
	response, err := fencedTransport{f, f.lock}.RoundTrip(request)
	if err == nil {
		response.Body.Close()
	}
	if sent := err == nil; sent != want || !sent && !IsNeverProcessed(err) {
		f.t.Errorf("%s, %s gives the error %v; want it sent: %t", when, method, err, want)
	}
}

func TestWritesNeedARecentRenewal(t *testing.T) {
	f, ctx := newFenceFixture(t), t.Context()
	f.wantSent(ctx, "before the lease is won", http.MethodPost, false)
	f.wantSent(ctx, "before the lease is won", http.MethodGet, true)
	f.renew()
	f.clock.Step(renewDeadline - time.Millisecond)
	f.wantSent(ctx, "just before the deadline", http.MethodPost, true)
	f.clock.Step(time.Millisecond)
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		f.wantSent(ctx, "at the deadline", method, false)
	}
	f.renew()
	f.wantSent(ctx, "after a late renewal", http.MethodPost, true)

	f.connecting = renewDeadline
	f.wantSent(ctx, "after a wait for the connection", http.MethodPost, false)
	f.connecting, f.latency = 0, renewDeadline
	f.renew()
	f.wantSent(ctx, "after a renewal whose answer was slow", http.MethodPost, false)
}

func TestALeaseThatWasTakenOverStaysLost(t *testing.T) {
	f := newFenceFixture(t)
	f.holder = "other"
	if _, _, err := f.lock.Get(t.Context()); err != nil || f.takenOver {
		t.Fatalf("a stand-by cannot read the lease: %v", err)
	}
	f.renew()
	f.holder = "" // another has held it, and has released it
	if _, _, err := f.lock.Get(t.Context()); !errors.Is(err, ErrNotLeader) || !f.takenOver {
		t.Errorf("the elector may take the lease again: %v", err)
	}
	f.wantSent(t.Context(), "after a takeover", http.MethodPost, false)
}

func TestOnlyEventsFollowARelease(t *testing.T) {
	f, event := newFenceFixture(t), context.WithValue(t.Context(), isEventKey{}, true)
	f.renew()
	f.clock.Step(renewDeadline)
	f.lock.markReleased()
	f.wantSent(event, "an event after a lease that ran out", http.MethodPost, false)
	f.renew()
	f.lock.markReleased()
	f.wantSent(event, "an event after a release", http.MethodPost, true)
	f.wantSent(t.Context(), "a binding after a release", http.MethodPost, false)
}

func TestABindingIsNotSentIfTheLeaseRunsOutDuringItsHandshake(t *testing.T) {
	f, stored := newFenceFixture(t), make(chan error, 1)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, err := io.ReadAll(r.Body); err == nil {
			stored <- nil
		}
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			f.clock.Step(renewDeadline)
		}
	}
	server.StartTLS()
	c, err := New(&rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}, Options{Bindings: 1, Lease: &Lease{lock: f.lock}})
	if err != nil {
		t.Fatal(err)
	}

	f.renew()
	err = c.Bind(t.Context(), &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}, "", "node")
	server.Close()
	if !errors.Is(err, ErrNotLeader) || !IsNeverProcessed(err) || len(stored) > 0 {
		t.Errorf("the binding gives the error %v, and has reached the server: %t", err, len(stored) > 0)
	}
}
