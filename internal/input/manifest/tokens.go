package manifest

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// tokens reads JSON and knows the line that it has reached.
type tokens struct {
	*jsontext.Decoder
	input *countingReader
	start Source
}

// countingReader counts what passes through it.
type countingReader struct {
	io.Reader
	lines int
	// pending is the bytes since the last whole value, which the decoder holds.
	pending int
}

func (m *countingReader) Read(p []byte) (int, error) {
	if m.pending > maxTextBytes {
		return 0, errTooLarge
	}
	n, err := m.Reader.Read(p)
	m.lines += countLines(p[:n])
	m.pending += n
	return n, err
}

func countLines(text []byte) int {
	return bytes.Count(text, []byte{'\n'})
}

func newTokens(r io.Reader, start Source) *tokens {
	input := &countingReader{Reader: smallReads{r}}
	return &tokens{jsontext.NewDecoder(input, forgiving), input, start}
}

// smallReads keeps the decoder from reading far ahead, even after one large
// value has grown its buffer: position counts the lines of all that is unread.
type smallReads struct{ io.Reader }

func (s smallReads) Read(p []byte) (int, error) {
	return s.Reader.Read(p[:min(len(p), 4<<10)])
}

// position is where the last token or value ended.
func (t *tokens) position() Source {
	return Source{t.start.File, t.start.Line + t.input.lines - countLines(t.UnreadBuffer())}
}

// appendValue appends the next value, and says where it starts.
func (t *tokens) appendValue(to []byte) ([]byte, Source, error) {
	value, err := t.ReadValue()
	t.input.pending = 0
	source := t.position()
	source.Line -= countLines(value)
	return append(to, value...), source, err
}

// explain words an error of the decoder and finds its line.
func (t *tokens) explain(err error) *Error {
	source := t.position()
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		source.Line += countLines(bytes.TrimRight(t.UnreadBuffer(), " \t\r\n"))
		return source.errorf("the JSON ends in the middle of a value: the file is truncated")
	case errors.Is(err, errTooLarge):
		return source.errorf("one object is %v", errTooLarge)
	case !isSyntax:
		if cause := errors.Unwrap(err); cause != nil {
			err = cause
		}
		return fileError(source.File, err)
	}
	unread := t.UnreadBuffer()
	source.Line += countLines(unread[:min(max(int(syntax.ByteOffset-t.InputOffset()), 0), len(unread))])
	if strings.Contains(syntax.Err.Error(), "max depth") {
		return source.errorf("%v", errTooDeep)
	}
	return source.errorf("invalid JSON: %v", syntax.Err)
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// typeOf reads no further than the apiVersion and the kind, which mostly come
// first. The object may be incomplete.
func typeOf(object []byte) metav1.TypeMeta {
	found, _ := readType(object)
	return found
}

// A typeReader spares reading the type of an object that starts as the last one did.
type typeReader struct {
	start []byte // up to the end of that one's type, if it had both fields
	last  metav1.TypeMeta
}

func (r *typeReader) typeOf(object []byte) metav1.TypeMeta {
	if len(r.start) == 0 || !bytes.HasPrefix(object, r.start) {
		var end int64
		r.last, end = readType(object)
		r.start = append(r.start[:0], object[:end]...)
	}
	return r.last
}

// readType also returns where the type ends, or 0 if it lacks a field.
func readType(object []byte) (found metav1.TypeMeta, end int64) {
	decoder := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(decoder)
	decoder.Reset(bytes.NewBuffer(object), forgiving)
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '{' {
		return found, 0
	}
	for found.APIVersion == "" || found.Kind == "" {
		token, err := decoder.ReadToken()
		if err != nil || token.Kind() != '"' {
			return found, 0
		}
		var into *string
		switch token.String() {
		case "apiVersion":
			into = &found.APIVersion
		case "kind":
			into = &found.Kind
		}
		if into == nil || decoder.PeekKind() != '"' {
			_ = decoder.SkipValue() // the next read fails too
		} else if value, err := decoder.ReadToken(); err == nil {
			*into = value.String()
		}
	}
	return found, decoder.InputOffset()
}
