package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/berth-sched/berth/internal/live"
)

// runFlags are the flags of berth run. Those that kube-scheduler has too keep
// its names and defaults.
type runFlags struct {
	options   live.Options
	elect     bool
	election  live.Election
	logFormat string
	logLevel  slog.Level
}

func newRunCommand(kube *kubeFlags) *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Schedule a real cluster",
		Long: `Run places the pods whose schedulerName is --scheduler-name, until it is interrupted.
It uses --kubeconfig, or the account of the pod that it runs in.`,
		Example: `  # Beside kube-scheduler, for pods with "schedulerName: berth"
  berth run

  # In place of kube-scheduler, once that is stopped
  berth run --scheduler-name default-scheduler`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd, kube) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.options.SchedulerName, "scheduler-name", live.DefaultSchedulerName, "place the pods whose schedulerName is `NAME`")
	flags.BoolVar(&f.options.TaintEviction, "taint-eviction", false, "evict pods for NoExecute taints, which the controller manager normally does")
	flags.IntVar(&f.options.Concurrency, "concurrency", live.DefaultConcurrency, "most bindings and evictions in flight")
	flags.Float32Var(&f.options.QPS, "kube-api-qps", live.DefaultQPS, "most requests a second to the API server")
	flags.IntVar(&f.options.Burst, "kube-api-burst", live.DefaultBurst, "most requests in a burst above that rate")
	flags.StringVar(&f.options.Listen, "listen", "127.0.0.1:10251", "`HOST:PORT` for health checks and metrics, over plain HTTP; empty for none")
	flags.BoolVar(&f.elect, "leader-elect", true, "decide only while holding a Lease, so that replicas can stand by")
	flags.StringVar(&f.election.Name, "leader-elect-resource-name", "", "`NAME` of the Lease (default the scheduler's name, or kube-scheduler for default-scheduler)")
	flags.StringVar(&f.election.Namespace, "leader-elect-resource-namespace", "kube-system", "`NAMESPACE` of the Lease")
	flags.DurationVar(&f.election.LeaseDuration, "leader-elect-lease-duration", 15*time.Second, "how long a stand-by waits for a silent leader")
	flags.DurationVar(&f.election.RenewDeadline, "leader-elect-renew-deadline", 10*time.Second, "how long the leader tries to renew before it exits")
	flags.DurationVar(&f.election.RetryPeriod, "leader-elect-retry-period", 2*time.Second, "time between attempts to take or renew the Lease")
	flags.StringVar(&f.logFormat, "log-format", "text", "`FORMAT` of the log on stderr: text or json")
	flags.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "least `LEVEL` to log: debug, info, warn or error")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, kube *kubeFlags) error {
	opts, err := f.liveOptions(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	config, err := kube.restConfig()
	if err != nil {
		return err
	}
	klog.SetSlogLogger(opts.Logger) // client-go's lines join ours
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	return live.Run(ctx, config, opts)
}

func (f *runFlags) liveOptions(stderr io.Writer) (live.Options, error) {
	opts := f.options
	// To live.Run a zero means the default, which is not what a user would mean by it.
	if opts.SchedulerName == "" {
		return opts, errors.New("--scheduler-name must not be empty")
	}
	if opts.Concurrency <= 0 || !(opts.QPS > 0) || opts.Burst <= 0 {
		return opts, errors.New("--concurrency, --kube-api-qps and --kube-api-burst must be above zero")
	}
	if f.elect {
		f.election.Name = cmp.Or(f.election.Name, leaseFor(opts.SchedulerName))
		opts.Election = &f.election
	}
	logOptions := &slog.HandlerOptions{Level: f.logLevel}
	switch f.logFormat {
	case "text":
		opts.Logger = slog.New(slog.NewTextHandler(stderr, logOptions))
	case "json":
		opts.Logger = slog.New(slog.NewJSONHandler(stderr, logOptions))
	default:
		return opts, fmt.Errorf("--log-format %q: want text or json", f.logFormat)
	}
	return opts, nil
}

// leaseFor names the Lease of whoever places a scheduler name's pods. For the
// default name that is kube-scheduler's own, so that the two never decide at once.
func leaseFor(schedulerName string) string {
	if schedulerName == v1.DefaultSchedulerName {
		return "kube-scheduler"
	}
	return schedulerName
}
