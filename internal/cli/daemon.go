package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
)

// logFlags shape the log of a command that runs until it is interrupted.
type logFlags struct {
	format string
	level  slog.Level
}

func (f *logFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.format, "log-format", "text", "`FORMAT` of the log on stderr: text or json")
	flags.TextVar(&f.level, "log-level", slog.LevelInfo, "least `LEVEL` to log: debug, info, warn or error")
}

// logger returns the log, which client-go's lines join.
func (f *logFlags) logger(stderr io.Writer) (*slog.Logger, error) {
	var log *slog.Logger
	switch options := (&slog.HandlerOptions{Level: f.level}); f.format {
	case "text":
		log = slog.New(slog.NewTextHandler(stderr, options))
	case "json":
		log = slog.New(slog.NewJSONHandler(stderr, options))
	default:
		return nil, fmt.Errorf("--log-format %q: want text or json", f.format)
	}
	klog.SetSlogLogger(log)
	return log, nil
}

// untilInterrupted returns a context that ends on SIGTERM or Ctrl-C. A second signal ends the process at once.
func untilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
