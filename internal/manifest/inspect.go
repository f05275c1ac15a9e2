package manifest

import (
	"bytes"
	"errors"
	"io"
	"regexp"

	"go.yaml.in/yaml/v3"
)

// inspect parses a YAML document without expanding it, and refuses what would
// cost kubectl's decoder too much, or what it would drop or fail on without
// naming a line. Faults of syntax are left for that decoder to report.
func (d document) inspect() (outline, *Error) {
	found := outline{text: d.text, firstLine: d.start.Line, converted: true}
	decoder := yaml.NewDecoder(bytes.NewReader(d.text))
	var root, next yaml.Node
	if decoder.Decode(&root) != nil || len(root.Content) == 0 {
		return found, nil //nolint:nilerr // see above
	}
	found.node = root.Content[0]

	check := inspection{document: d, sizes: map[*yaml.Node]int{}, limit: min(maxAliasGrowth*len(d.text), 2*maxTextBytes)}
	if _, fault := check.size(found.node); fault != nil {
		return found, fault
	}
	if err := decoder.Decode(&next); !errors.Is(err, io.EOF) {
		return found, d.leftOver(err, &next)
	}
	return found, nil
}

type inspection struct {
	document
	// sizes holds the expanded size of each anchored node that has been walked
	// to its end. An alias of any other node is within that node.
	sizes map[*yaml.Node]int
	limit int
}

// size returns about how many bytes a node takes once its aliases are expanded.
func (in inspection) size(node *yaml.Node) (int, *Error) {
	if node.Kind == yaml.AliasNode {
		size, complete := in.sizes[node.Alias]
		if !complete {
			return 0, in.at(node.Line).errorf("the alias *%s is within its own anchor", node.Value)
		}
		return size, nil
	}
	if fault := in.notJSON(node); fault != nil {
		return 0, fault
	}
	total := len(node.Value) + 1
	for _, child := range node.Content {
		size, fault := in.size(child)
		if fault != nil {
			return 0, fault
		}
		if total += size; total > in.limit {
			return 0, in.at(child.Line).errorf("aliases expand the document past the limit of %d times its size, or %d MiB",
				maxAliasGrowth, 2*maxTextBytes>>20)
		}
	}
	if node.Anchor != "" {
		in.sizes[node] = total
	}
	return total, nil
}

var notFinite = regexp.MustCompile(`(?i)^[-+]?\.(inf|nan)$`)

// notJSON finds YAML that has no equal in JSON.
func (in inspection) notJSON(node *yaml.Node) *Error {
	if node.Tag == "!!float" && notFinite.MatchString(node.Value) {
		return in.at(node.Line).errorf("YAML reads %s as a number that is not finite; put it in quotes", node.Value)
	}
	for key := range pairs(node) {
		switch key = resolve(key); {
		case key.Kind == yaml.MappingNode && node.Style == yaml.FlowStyle:
			return in.at(key.Line).errorf(unrenderedTemplate)
		case key.Kind != yaml.ScalarNode || key.Tag == "!!null":
			return in.at(key.Line).errorf("a key must be text; put it in quotes")
		}
	}
	return nil
}

// at turns a line of the document into one of the file.
func (d document) at(line int) Source {
	return Source{d.start.File, d.start.Line + line - 1}
}
