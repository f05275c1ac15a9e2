package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// errStopped ends a split whose consumer has had enough.
var errStopped = errors.New("stopped")

// splitter cuts JSON into entries. As for kubectl, any object with "items" is a
// List.
type splitter struct {
	yield func(Entry) bool
	// document is the value being split if that is known beforehand. Its outline
	// then gives the lines of YAML, and its type that of items which name none.
	document Entry
	depth    int // of Lists within Lists
}

// stream splits JSON objects for as long as they follow each other. It reports
// whether to go on with what comes after them.
func (s splitter) stream(tokens *tokens) bool {
	for tokens.PeekKind() == '{' {
		if err := s.object(tokens); err != nil {
			if !errors.Is(err, errStopped) {
				s.yield(Entry{Err: tokens.explain(err)})
			}
			return false
		}
	}
	return true
}

// split yields the entries of a value that is in memory.
func (s splitter) split(document Entry) bool {
	if document.Err != nil {
		return s.yield(document)
	}
	if document.JSON[0] != '{' {
		return s.yield(Entry{Err: notAnObject(document.Source, document.JSON)})
	}
	if document.isItem && !strings.HasSuffix(document.Type.Kind, "List") || !bytes.Contains(document.JSON, []byte(`"items"`)) {
		return s.yield(document)
	}
	if s.depth >= maxListNesting {
		return s.yield(Entry{Err: document.Source.errorf("Lists are nested deeper than the limit of %d", maxListNesting)})
	}
	s.document = document
	s.depth++
	return s.stream(newTokens(bytes.NewReader(document.JSON), document.Source))
}

// object reads one object. All members but the items are copied, each on the line
// where it was, since only the end tells whether this is a List.
func (s splitter) object(tokens *tokens) error {
	if _, err := tokens.ReadToken(); err != nil {
		return err
	}
	rest := Entry{JSON: []byte("{"), Source: tokens.position()}
	line := rest.Source.Line
	for tokens.PeekKind() != '}' {
		name, at, err := tokens.appendValue(nil)
		if err != nil {
			return err
		}
		if next := tokens.PeekKind(); string(name) == `"items"` && (next == '[' || next == 'n') {
			rest.IsList = true
			err = s.items(tokens, cmp.Or(s.document.Type, typeOf(rest.JSON)))
		} else {
			line, err = appendMember(&rest, line, name, at.Line, tokens)
		}
		if err != nil {
			return err
		}
	}
	if _, err := tokens.ReadToken(); err != nil {
		return err
	}
	rest.JSON = append(rest.JSON, '}')
	return s.emitRest(rest)
}

// appendMember copies the member whose name was just read to an entry that ends
// on line end, and returns the line on which it ends now.
func appendMember(entry *Entry, end int, name []byte, line int, tokens *tokens) (int, error) {
	value, _, err := tokens.appendValue(nil)
	if len(entry.JSON) > 1 {
		entry.JSON = append(entry.JSON, ',')
	}
	entry.JSON = append(entry.JSON, strings.Repeat("\n", line-end)...)
	entry.JSON = append(append(append(entry.JSON, name...), ':'), value...)
	if len(entry.JSON) > maxTextBytes {
		err = errTooLarge
	}
	return line + countLines(value), err
}

func (s splitter) emitRest(rest Entry) error {
	rest.Type = cmp.Or(s.document.Type, typeOf(rest.JSON))
	rest.outline = outline{text: rest.JSON, firstLine: rest.Source.Line}
	if s.document.outline.converted {
		rest.outline = s.document.outline
	}
	if !s.yield(rest) {
		return errStopped
	}
	return nil
}

func (s splitter) items(tokens *tokens, list metav1.TypeMeta) error {
	if open, err := tokens.ReadToken(); err != nil || open.Kind() != '[' {
		return err
	}
	implied := impliedType(list)
	outlines := s.document.outline.items()
	var types typeReader
	for i := 0; tokens.PeekKind() != ']'; i++ {
		value, source, err := tokens.appendValue(spareMemory())
		if err != nil {
			return err
		}
		item := jsonEntry(types.typeOf(value), value, source)
		item.isItem, item.template = true, s.document.template
		if i < len(outlines) {
			item.outline, item.Source.Line = outlines[i], outlines[i].line()
		}
		if item.Type == (metav1.TypeMeta{}) && implied.Kind != "" {
			item.Type = implied
		}
		if !s.split(item) {
			return errStopped
		}
	}
	_, err := tokens.ReadToken()
	return err
}

// impliedType is that of the items of a list such as a PodList. For a plain List it has no kind.
func impliedType(list metav1.TypeMeta) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: list.APIVersion, Kind: strings.TrimSuffix(list.Kind, "List")}
}

func jsonEntry(t metav1.TypeMeta, value []byte, source Source) Entry {
	return Entry{Type: t, JSON: value, Source: source, outline: outline{text: value, firstLine: source.Line}}
}

func notAnObject(source Source, value jsontext.Value) *Error {
	if value.Kind() == '[' {
		return source.errorf("expected an object, not a list; give objects one after another, or as the items of a List")
	}
	return source.errorf("expected an object with an apiVersion and a kind, not %s", describe(value))
}
