package report

import (
	"bytes"
	"slices"
	"strings"
)

// blockStyle turns a JSON object, indented by two spaces, into block-style YAML.
//
// Such JSON has one value a line and is YAML already, so this only takes
// punctuation away. The YAML libraries hold a whole document as a tree and then
// as events, which for a plan of 150,000 pods takes gigabytes, and they would
// lose the order of the fields.
func blockStyle(indented []byte) []byte {
	out := make([]byte, 0, len(indented))
	opensItem := false // the last line opened an object in a list
	for line := range bytes.Lines(indented) {
		content := bytes.TrimLeft(line, " ")
		indent := len(line) - len(content) - 2
		content = bytes.TrimSuffix(bytes.TrimSuffix(content, []byte("\n")), []byte(","))
		if indent < 0 || len(content) == 1 && strings.IndexByte("{}]", content[0]) >= 0 {
			opensItem = indent >= 0 && content[0] == '{'
			continue
		}
		key, value := splitMember(content)
		if opensItem {
			out = append(append(out, line[:indent-2]...), "- "...)
		} else {
			out = append(out, line[:indent]...)
		}
		opensItem = false
		switch {
		case key == nil:
			out = append(append(out, "- "...), plain(value)...)
		case string(value) == "{" || string(value) == "[":
			out = append(append(out, plain(key)...), ':')
		default:
			out = append(append(append(out, plain(key)...), ": "...), plain(value)...)
		}
		out = append(out, '\n')
	}
	return out
}

// splitMember splits `"key": value`. An item of a list has no key.
func splitMember(content []byte) (key, value []byte) {
	for i := 1; content[0] == '"' && i < len(content)-1; i++ {
		switch content[i] {
		case '\\':
			i++
		case '"':
			return content[:i+1], content[i+len(`": `):]
		}
	}
	return nil, content
}

// plain drops the quotes of a word that YAML cannot take for anything but a string.
func plain(scalar []byte) []byte {
	word := bytes.Trim(scalar, `"`)
	if len(word) == 0 || !isLetter(rune(word[0])) || bytes.ContainsFunc(word, func(r rune) bool {
		return !isLetter(r) && !strings.ContainsRune("0123456789-./", r)
	}) {
		return scalar
	}
	if slices.ContainsFunc(reservedWords, func(reserved []byte) bool { return bytes.EqualFold(reserved, word) }) {
		return scalar
	}
	return word
}

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }

var reservedWords = bytes.Fields([]byte("y n yes no on off true false null"))
