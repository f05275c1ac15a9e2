package warn

import (
	"fmt"
	"strings"
)

// some names the first few items, and counts the rest.
func some[T any](items []T, name func(T) string) string {
	const most = 3
	var names []string
	for _, item := range items[:min(len(items), most)] {
		names = append(names, name(item))
	}
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(items)-most)
	}
	return strings.Join(names, ", ")
}

func itself(name string) string { return name }

func didYouMean(word string, ok bool) string {
	if !ok {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", word)
}
