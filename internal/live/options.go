package live

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
)

// Defaults for the Options that are left zero.
const (
	DefaultSchedulerName = "berth"
	DefaultConcurrency   = 64
	DefaultQPS           = 5000
	DefaultBurst         = 5000
)

// Options configure Run. The zero value schedules the pods that ask for
// "berth", without a lease and without listening.
type Options struct {
	// SchedulerName is the spec.schedulerName of the pods to place.
	SchedulerName string
	// Concurrency bounds the bindings and evictions in flight.
	Concurrency int
	// QPS and Burst limit the requests to the API server, those for the lease aside.
	QPS   float32
	Burst int
	// TaintEviction deletes pods from nodes whose NoExecute taints they do not,
	// or no longer, tolerate.
	TaintEviction bool
	// Election, if set, makes Run decide only while it holds a Lease.
	Election *Election
	// Listen is the host:port for health checks and metrics; empty serves none.
	Listen string
	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// Ready, if set, is called once the caches have synced.
	Ready func()
}

func (o Options) withDefaults() Options {
	o.SchedulerName = cmp.Or(o.SchedulerName, DefaultSchedulerName)
	o.Concurrency = cmp.Or(o.Concurrency, DefaultConcurrency)
	o.QPS = cmp.Or(o.QPS, DefaultQPS)
	o.Burst = cmp.Or(o.Burst, DefaultBurst)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	return o
}

func (o Options) validate() error {
	// The name signs every event, and the API server holds that field to this form.
	if faults := content.IsLabelKey(o.SchedulerName); len(faults) > 0 {
		return fmt.Errorf("scheduler name %q: %s", o.SchedulerName, strings.Join(faults, "; "))
	}
	if o.Concurrency < 0 || o.QPS < 0 || o.Burst < 0 {
		return errors.New("concurrency, QPS and burst must be positive")
	}
	return nil
}
