package snapshot

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/fieldmask"
	"github.com/berth-sched/berth/internal/util/parallel"
)

const (
	// maxObjects is ten times the largest cluster that Kubernetes supports. It holds for all files together.
	maxObjects = 2_000_000
	// maxErrors keeps a fault that every pod has from printing 150,000 lines.
	maxErrors = 50
	// startSize is how much of a file is looked at to tell what sort it is.
	startSize = 64 << 10
)

// ReadOptions adjust [ReadAll].
type ReadOptions struct {
	// Stdin is read for the path "-".
	Stdin io.Reader
	// StdinName, if set, is what messages call it.
	StdinName string
	// Key is called for each file that has aliases. If it is nil or returns nil, they stay.
	Key func() *Key
	// Custom are the kinds to read besides those that berth always does.
	Custom CustomKinds
	// Keep is given to [Snapshot.Keep].
	Keep fieldmask.Fields
}

// Read is [ReadAll] of one path, without a key.
func Read(path string, stdin io.Reader) (*Snapshot, error) {
	return ReadAll(context.Background(), []string{path}, ReadOptions{Stdin: stdin})
}

// ReadAll reads files and folders as one cluster. A file is the output of `berth snapshot` or of
// `kubectl get -o json` or `-o yaml`, and may be gzipped. Fields, kinds and versions that berth
// does not know are no error.
func ReadAll(ctx context.Context, paths []string, options ReadOptions) (*Snapshot, error) {
	r := &reader{ReadOptions: options, snapshot: &Snapshot{Custom: options.Custom}}
	r.snapshot.Keep(options.Keep)
	for i, path := range paths {
		if slices.Contains(paths[:i], path) {
			continue
		}
		if err := r.readPath(ctx, path); err != nil {
			return nil, cmp.Or(ctx.Err(), err)
		}
	}
	r.snapshot.merge(r.files)
	if len(r.snapshot.Objects) == 0 {
		return nil, noObjects(DisplayName(paths))
	}
	return r.snapshot, nil
}

// DisplayName is what messages call the cluster that is read from the paths.
func DisplayName(paths []string) string {
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i] = manifest.DisplayName(path)
	}
	return strings.Join(names, ", ")
}

func noObjects(name string) error {
	return fmt.Errorf("%s: no objects found: a snapshot holds nodes, pods and their workloads", name)
}

type reader struct {
	ReadOptions
	snapshot *Snapshot
	files    []*file
	// entries counts those of all files so far.
	entries int
}

// file is what one file holds.
type file struct {
	name    string
	objects []runtime.Object
	// replicas holds the pods among the objects that share fields.
	replicas []replica
	missing  []string
	server   kube.Server
	// stripped says that berth has written the file. Of the fields that Trim drops it then has only ruleFields.
	stripped, hasHeader bool
	ruleFields          fieldmask.Fields
	// aliasTables are encrypted. There is one for each List of berth's in the file.
	aliasTables [][]byte
}

// readPath fails for a path without any object or List, which in a script is a download that went wrong.
func (r *reader) readPath(ctx context.Context, path string) error {
	files, before := []string{path}, r.entries
	info, statErr := os.Stat(path) // opening the file will say what is wrong
	isFolder := path != "-" && statErr == nil && info.IsDir()
	if isFolder {
		found, err := listFolder(path)
		if err != nil {
			return err
		}
		files, r.snapshot.Skipped = found.files, append(r.snapshot.Skipped, found.skipped...)
	}
	for _, file := range files {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := r.readFile(ctx, file, isFolder); err != nil {
			return err
		}
	}
	if r.entries == before {
		return noObjects(manifest.DisplayName(path))
	}
	return nil
}

func (r *reader) readFile(ctx context.Context, path string, inFolder bool) error {
	opened, name, err := manifest.Open(path, r.Stdin)
	if err != nil {
		return err
	}
	defer opened.Close()
	if path == "-" {
		name = cmp.Or(r.StdinName, name)
	}
	decompressed, err := decompress(contextReader{ctx, opened})
	if err != nil {
		return fmt.Errorf("%s: the gzip header is truncated or damaged: %w", name, err)
	}
	text := bufio.NewReaderSize(decompressed, startSize)
	start, err := text.Peek(startSize) // a failure comes again at the next read
	if isTar(start) {
		return fmt.Errorf("%s: this is a tar archive: unpack it, and give its folder", name)
	}
	if inFolder && (err == nil || errors.Is(err, io.EOF)) && r.skip(path, start) {
		return nil
	}

	f := &file{name: name}
	if inFolder {
		f.missing = missingFromDump(path)
	}
	if err := r.decodeFile(f, text); err != nil {
		return err
	}
	r.resolveAliases(f)
	if f.stripped {
		r.snapshot.limitTo(f.ruleFields, f.objects)
	}
	r.files = append(r.files, f)
	return nil
}

// A contextReader fails once its context has ended.
type contextReader struct {
	ctx context.Context
	io.Reader
}

func (r contextReader) Read(into []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(into)
}

func isTar(start []byte) bool {
	const magicOffset = 257
	return len(start) > magicOffset && bytes.HasPrefix(start[magicOffset:], []byte("ustar")) && bytes.IndexByte(start[:magicOffset], 0) >= 0
}

// skip reports whether a file of a folder holds something other than objects, and notes it if so.
func (r *reader) skip(path string, start []byte) bool {
	start, _ = io.ReadAll(manifest.Text(bytes.NewReader(start))) // what cannot be decoded is replaced
	if startsWithObject(start) {
		return false
	}
	if kind := failedInBundle(path, start); kind != nil {
		r.snapshot.addMissing(kind.String())
	}
	r.snapshot.Skipped = append(r.snapshot.Skipped, path)
	return true
}

func (r *reader) decodeFile(f *file, text io.Reader) error {
	var fatal, errs manifest.Errors
	before := r.entries
	batches := parallel.MapInBatches(f.items(manifest.Entries(f.name, text), &r.entries, &fatal), newDecoder(r.snapshot).decode)
	f.objects, f.replicas = make([]runtime.Object, 0, r.entries-before), make([]replica, 0, r.entries-before)
	for _, batch := range batches {
		for _, result := range batch {
			if result.replica.pod != nil {
				f.replicas = append(f.replicas, result.replica)
			}
			if result.object != nil {
				f.objects = append(f.objects, result.object)
			}
			errs, f.stripped = append(errs, result.errs...), f.stripped || result.stripped
		}
	}
	switch {
	case fatal != nil: // errors in single objects probably follow from this one
		return fatal
	case len(errs) > maxErrors:
		return fmt.Errorf("%w\n%s: and %d more errors", errs[:maxErrors], f.name, len(errs)-maxErrors)
	}
	return errs.Err()
}

// resolveAliases restores the real values of a file if the key fits, and otherwise notes the file as locked.
func (r *reader) resolveAliases(f *file) {
	if len(f.aliasTables) == 0 {
		return
	}
	var key *Key
	if r.Key != nil {
		key = r.Key()
	}
	table, locked := aliasTable{}, false
	for _, encrypted := range f.aliasTables {
		if key == nil || !table.decrypt(encrypted, key) {
			locked = true
		}
	}
	if locked {
		r.snapshot.Locked = append(r.snapshot.Locked, f.name)
	}
	if len(table) > 0 {
		f.resolveAliases(table, &r.snapshot.shared)
	}
}

func decompress(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(r, 64<<10)
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) { // a failure comes again at the next read
		return gzip.NewReader(buffered)
	}
	return buffered, nil
}

// items passes on the entries that are objects, and deals with the others: the
// Lists around them, and faults of the file as a whole.
func (f *file) items(entries iter.Seq[manifest.Entry], count *int, fatal *manifest.Errors) iter.Seq[manifest.Entry] {
	return func(yield func(manifest.Entry) bool) {
		for entry := range entries {
			*fatal = append(*fatal, entry.RunTogether()...)
			*count++
			switch {
			case entry.Err != nil:
				*fatal = append(*fatal, entry.Err)
			case entry.IsList:
				*fatal = append(*fatal, f.readHeader(entry)...)
			case *count > maxObjects:
				*fatal = append(*fatal, &manifest.Error{Source: entry.Source, Message: fmt.Sprintf("more objects than the limit of %d", maxObjects)})
				return
			case !yield(entry):
				return
			}
			if len(*fatal) >= maxErrors {
				return
			}
		}
	}
}

func (f *file) readHeader(list manifest.Entry) manifest.Errors {
	var version versioned // first, as another format may have other fields
	if list.Decode(&version, lenient) == nil && version.Format != "" && version.Format != format {
		return list.Errorf("format", "this berth reads snapshots of format %s, not %q; upgrade berth", format, version.Format)
	}
	if !strings.HasSuffix(list.Type.Kind, "List") {
		return list.Errorf("", `the items are not followed by "kind: List": the file is truncated`)
	}
	var fields struct {
		header
		footer
	}
	errs := list.Decode(&fields, lenient)
	f.missing = append(f.missing, fields.Missing...)
	if version.Format != "" {
		if f.hasHeader {
			fields.RuleFields = fields.RuleFields.Intersection(f.ruleFields)
		}
		f.stripped, f.hasHeader, f.ruleFields = true, true, fields.RuleFields
	}
	if fields.Server.Version != "" || fields.Server.Listed != nil {
		f.server = fields.Server
	}
	if len(fields.Aliases) > 0 {
		f.aliasTables = append(f.aliasTables, fields.Aliases)
	}
	return errs
}
