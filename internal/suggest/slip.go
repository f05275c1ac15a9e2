package suggest

// IsSlip reports whether two words are so alike that one is a typo of the other, and not another word.
func IsSlip(word, other string) bool {
	const lettersForEachSlip, mostSlips = 5, 2
	return edits(word, other) <= max(1, min(len(word)/lettersForEachSlip, mostSlips))
}
