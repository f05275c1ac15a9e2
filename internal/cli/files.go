package cli

import (
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/berth-sched/berth/internal/manifest"
	"github.com/berth-sched/berth/internal/sim"
)

// fileReader reads the manifests of -f, on the command line or in a step.
type fileReader struct {
	stdin *rereader
	// namespace is that of -n, and fallback the one that applies without it.
	namespace, fallback string
}

// read takes the namespace of a step's own -n, or "".
func (r fileReader) read(paths []string, recursive bool, namespace string) (manifest.Input, error) {
	if len(paths) == 0 {
		return manifest.Input{}, nil
	}
	input, err := manifest.Read(paths, manifest.Options{
		Recursive: recursive, Namespace: cmp.Or(namespace, r.namespace), DefaultNamespace: r.fallback, Stdin: r.stdin.open(),
	})
	if err != nil { // one fault must not hide those that only validation finds
		err = errors.Join(err, sim.Validate(input.Objects))
	}
	return input, err
}

// rereader lets the standard input be read again, as each trial of a plan does.
type rereader struct {
	from io.Reader
	seen bytes.Buffer
}

// open returns a reader from the start, which is good until the next call.
func (r *rereader) open() io.Reader {
	return io.MultiReader(bytes.NewReader(r.seen.Bytes()), io.TeeReader(r.from, &r.seen))
}
