package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
)

// Error is one fault in the input. Only Message is always set.
type Error struct {
	Source  Source
	Object  string // "Deployment/web"
	Field   string // "spec.replicas"
	Message string
}

// Error returns one line: "app.yaml:12: Deployment/web: spec.replicas: ...".
func (e *Error) Error() string {
	parts := slices.DeleteFunc([]string{e.Source.String(), e.Object, e.Field, e.Message}, func(s string) bool { return s == "" })
	return strings.ReplaceAll(strings.Join(parts, ": "), "\n", `\n`)
}

// Errors is every fault that was found.
type Errors []*Error

// Error returns one line for each fault.
func (errs Errors) Error() string {
	lines := make([]string, len(errs))
	for i, err := range errs {
		lines[i] = err.Error()
	}
	return strings.Join(lines, "\n")
}

// Err returns errs as an error, which is nil if there are none.
func (errs Errors) Err() error {
	if len(errs) == 0 {
		return nil
	}
	return errs
}

func (errs Errors) byLine() Errors {
	slices.SortStableFunc(errs, func(a, b *Error) int { return cmp.Compare(a.Source.Line, b.Source.Line) })
	return errs
}

// The codes of warnings.
const (
	DuplicateKey    = "DuplicateKey"
	DuplicateObject = "DuplicateObject"
)

// Warning is something that kubectl accepts and that is seldom meant.
type Warning struct {
	Code    string
	Object  string
	Message string
	Source  Source
}

func (s Source) errorf(format string, args ...any) *Error {
	return &Error{Source: s, Message: fmt.Sprintf(format, args...)}
}

// fileError words a failure to read a file, naming the file once.
func fileError(file string, err error) *Error {
	if worded, ok := errors.AsType[*Error](err); ok {
		return worded
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return Source{File: file}.errorf("the file is truncated")
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		file, err = pathErr.Path, pathErr.Err
	}
	return Source{File: file}.errorf("%v", err)
}
