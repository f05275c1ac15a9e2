package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/berth-sched/berth/internal/parallel"
)

// document is the text between two "---" lines.
type document struct {
	text  []byte
	start Source
	err   *Error // if set, the file could not be split beyond here
}

// textEntries returns the objects of text that is in memory.
func textEntries(text []byte, start Source) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for _, value := range slices.Concat(parallel.Map(documents(text, start), document.values)...) {
			if !(splitter{yield: yield}).split(value) {
				return
			}
		}
	}
}

// documents splits text with kubectl's reader, and counts the lines.
func documents(text []byte, first Source) iter.Seq[document] {
	return func(yield func(document) bool) {
		// That reader loses an unterminated last line that fills its buffer exactly.
		reader := kubeyaml.NewYAMLReader(bufio.NewReader(io.MultiReader(bytes.NewReader(text), bytes.NewReader([]byte{'\n'}))))
		for start := first; ; {
			part, err := reader.Read()
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(document{err: badSeparator(text, first)})
				}
				return
			}
			if !yield(document{text: part, start: start}) {
				return
			}
			start.Line += countLines(part) + 1 // the reader drops the separator that ends a document
		}
	}
}

// values returns what a document holds: one value, or none if it is empty, or
// several if it is a stream of JSON, which needs no converting.
func (d document) values() []Entry {
	if d.err != nil {
		return []Entry{{Err: d.err}}
	}
	if kubeyaml.IsJSONBuffer(d.text) {
		return d.jsonValues()
	}
	if values, ok := d.blockListValues(); ok {
		return values
	}
	return d.yamlValues()
}

func (d document) jsonValues() []Entry {
	var values []Entry
	for tokens := newTokens(bytes.NewReader(d.text), d.start); ; {
		value, source, err := tokens.value()
		if err == nil {
			values = append(values, jsonEntry(value, source))
			continue
		}
		if errors.Is(err, io.EOF) {
			return values
		}
		// Flow style starts like JSON, and JSON may have YAML's comments.
		asYAML := d.yamlValues()
		if len(asYAML) == 1 && asYAML[0].Err != nil && jsonStart.Match(d.text) {
			return append(values, Entry{Err: tokens.explain(err)})
		}
		return asYAML
	}
}

func (d document) yamlValues() []Entry {
	outline, fault := d.inspect()
	if fault != nil {
		return []Entry{{Err: fault}}
	}
	var value runtime.RawExtension
	if err := kubeyaml.NewYAMLToJSONDecoder(bytes.NewReader(d.text)).Decode(&value); err != nil {
		return []Entry{{Err: d.explain(err)}}
	}
	if len(value.Raw) == 0 {
		return nil
	}
	return []Entry{{Type: typeOf(value.Raw), JSON: value.Raw, Source: Source{d.start.File, outline.line()}, outline: outline}}
}
