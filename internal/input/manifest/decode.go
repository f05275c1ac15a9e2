package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"

	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// lookahead is how far kubectl looks to tell JSON from YAML.
const lookahead = 4096

// decode returns what kubectl's decoder makes of a document: one value, none if it
// is empty, or several if it is a stream of JSON.
//
// That decoder keeps no positions. It returns JSON as it is written, so a value that
// stands next in the text is located there; any other was converted from YAML.
func (d document) decode() (values []Entry) {
	if fault := d.checkAliases(); fault != nil {
		return []Entry{{Err: fault}}
	}
	decoder := kubeyaml.NewYAMLOrJSONDecoder(bytes.NewReader(d.text), lookahead)
	for rest := d; ; {
		var value json.RawMessage
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return values
		}
		if err != nil {
			return append(values, Entry{Err: rest.diagnose(err, jsonStart.Match(d.text))})
		}
		next := rest.from(len(rest.text) - len(bytes.TrimLeft(rest.text, " \t\r\n")))
		if len(value) == 0 || !bytes.HasPrefix(next.text, value) {
			return append(values, rest.converted(value)...)
		}
		rest = next.from(len(value))
		if !isNull(value) {
			values = append(values, jsonEntry(typeOf(value), value, next.start))
		}
	}
}

// converted gives a document's value the lines of its YAML.
func (d document) converted(value []byte) []Entry {
	outline, fault := d.inspect()
	d.restoreHeadLines(outline.node)
	switch {
	case fault != nil:
		return []Entry{{Err: fault}}
	case isNull(value):
		return nil
	}
	return []Entry{{Type: typeOf(value), JSON: value, Source: Source{d.start.File, outline.line()}, outline: outline}}
}

func isNull(value []byte) bool {
	return len(value) == 0 || string(value) == "null"
}

// diagnose says why the decoder failed, in the terms of the language that the
// text was meant in. The decoder's own error is JSON's for all that starts with "{".
func (d document) diagnose(failure error, meantAsJSON bool) *Error {
	if meantAsJSON {
		tokens := newTokens(bytes.NewReader(d.text), d.start)
		if _, _, err := tokens.appendValue(nil); err != nil {
			return tokens.explain(err)
		}
	}
	if _, fault := d.inspect(); fault != nil {
		return fault
	}
	_, err := yaml.YAMLToJSON(d.text)
	return d.explain(cmp.Or(err, failure))
}
