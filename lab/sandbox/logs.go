package sandbox

import (
	"io"
	"log/slog"
	"os"

	"google.golang.org/grpc/grpclog"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// redirectLogs sends what the components say to the folder's log, which starts
// empty and stays open until the process ends.
func redirectLogs() error {
	file, err := os.OpenFile(logFile, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	logger := slog.New(slog.NewTextHandler(file, nil))
	slog.SetDefault(logger)
	klog.SetSlogLogger(logger)
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, file))
	rest.SetDefaultWarningHandler(rest.NoWarnings{}) // the components watch deprecated APIs on purpose
	return nil
}
