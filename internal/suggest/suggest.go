// Package suggest finds the valid word that a mistyped one was meant to be.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the valid word that takes the fewest edits to reach from
// word, ignoring case; of equals, the first. It reports false if that means
// rewriting more than half of the longer of the two.
func Nearest(word string, valid []string) (string, bool) {
	word = strings.ToLower(word)
	nearest, fewest := "", -1
	for _, candidate := range valid {
		longer, shorter := max(len(word), len(candidate)), min(len(word), len(candidate))
		allowed := (longer + 1) / 2
		if longer-shorter > allowed {
			continue
		}
		edits := levenshtein.ComputeDistance(word, strings.ToLower(candidate))
		if edits <= allowed && edits < longer && (fewest < 0 || edits < fewest) {
			nearest, fewest = candidate, edits
		}
	}
	return nearest, fewest >= 0
}

// Hint returns `; did you mean "X"?` for the end of a message, or nothing if
// no valid word is near.
func Hint(word string, valid []string) string {
	if nearest, ok := Nearest(word, valid); ok {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}
