package report

import (
	"bytes"
	"regexp"

	"go.yaml.in/yaml/v3"
)

// toYAML converts JSON, which is YAML already, by way of a tree that keeps the order of the fields.
func toYAML(document []byte) ([]byte, error) {
	var tree yaml.Node
	if err := yaml.Unmarshal(escapeHidden(document, yamlEscape), &tree); err != nil {
		return nil, err
	}
	restyle(&tree)
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(&tree)
	return escapeHidden(text.Bytes(), yamlEscape), err
}

// restyle drops JSON's brackets, and the quotes of words that no version of YAML takes for anything else.
func restyle(node *yaml.Node) {
	if node.Kind != yaml.ScalarNode || simpleWord.MatchString(node.Value) && !yamlBoolean.MatchString(node.Value) {
		node.Style = 0
	}
	for _, child := range node.Content {
		restyle(child)
	}
}

var (
	simpleWord  = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9./-]*$`)
	yamlBoolean = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null)$`)
)
