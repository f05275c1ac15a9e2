package manifest

import (
	"bytes"
	"slices"

	"github.com/berth-sched/berth/internal/parallel"
)

// blockListValues converts a List as kubectl prints it, item by item on all
// cores: whole, YAML takes seventy times its size in memory. It reports false
// unless every part stands on its own. An alias across items, a cut within a
// quoted text and any fault all make a part fail, so a success is what the whole
// document would have given.
func (d document) blockListValues() ([]Entry, bool) {
	items, rest := d.cutItems()
	if len(items) == 0 {
		return nil, false
	}
	list := rest.yamlValues()
	if len(list) != 1 || list[0].outline.node == nil {
		return nil, false
	}
	if key, _ := member(list[0].outline.node, "items"); key == nil || list[0].outline.lineOf(key) != items[0].start.Line-1 {
		return nil, false
	}
	values := parallel.Map(slices.Values(items), document.itemValue)
	if slices.ContainsFunc(values, func(value Entry) bool { return value.Type.Kind == "" }) {
		return nil, false
	}
	return append(values, list[0]), true
}

// cutItems returns each item of a List whose dashes start their lines, and the
// rest of the document with blank lines in their place.
func (d document) cutItems() (items []document, rest document) {
	const opening = "\nitems:\n"
	begin := bytes.Index(d.text, []byte(opening+"- "))
	if begin < 0 {
		return nil, d
	}
	begin += len(opening)
	at, end, itemBegin := d.atOffset(begin), begin, begin
	for line := range bytes.Lines(d.text[begin:]) {
		if bytes.HasPrefix(line, []byte("- ")) {
			items, itemBegin = append(items, document{start: at}), end
		} else if !bytes.ContainsAny(line[:1], " #\n") {
			break
		}
		end += len(line)
		at.Line++
		items[len(items)-1].text = d.text[itemBegin:end]
	}
	blank := bytes.Repeat([]byte{'\n'}, at.Line-items[0].start.Line)
	return items, document{text: slices.Concat(d.text[:begin], blank, d.text[end:]), start: d.start}
}

// itemValue converts an item that cutItems made, or returns an entry of no kind.
func (d document) itemValue() Entry {
	d.text = slices.Concat([]byte{' '}, d.text[1:]) // without its dash it is a mapping
	values := d.yamlValues()
	if len(values) != 1 {
		return Entry{}
	}
	values[0].outline.node = nil // the tree is the bulk of the memory, and is seldom wanted again
	return values[0]
}
