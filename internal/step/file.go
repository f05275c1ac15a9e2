package step

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxSteps is the most steps that a plan can have.
	MaxSteps = 10_000
	// maxFileBytes bounds a file of steps or a patch.
	maxFileBytes = 16 << 20
)

// ReadFile reads a file that has one step on each line. Blank lines and
// comments are skipped, and a backslash at the end of a line continues it. The
// error has a line for each step that cannot be read.
func ReadFile(path string) ([]Step, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	var steps []Step
	var errs []error
	for number, line := range logicalLines(text) {
		if len(steps)+len(errs) == MaxSteps {
			return nil, fmt.Errorf("%s:%d: past the limit of %d steps", path, number, MaxSteps)
		}
		s, err := parseAt(fmt.Sprintf("%s:%d", path, number), line)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		steps = append(steps, s)
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	if len(steps) == 0 {
		return nil, fmt.Errorf("%s: no steps found: it is empty or holds only comments", path)
	}
	return steps, nil
}

// logicalLines yields the text of each step, with the number of its first line.
func logicalLines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		var parts []string
		number := 0
		for line := range strings.Lines(text + "\n\n") { // a blank line ends a step that the file leaves open
			number++
			line = strings.TrimSpace(line)
			if len(parts) == 0 && (line == "" || line[0] == '#') {
				continue
			}
			part, continued := strings.CutSuffix(line, `\`)
			if parts = append(parts, strings.TrimSpace(part)); continued {
				continue
			}
			if !yield(number-len(parts)+1, strings.Join(parts, " ")) {
				return
			}
			parts = nil
		}
	}
}

// readText reads UTF-8, or UTF-16 with a byte-order mark.
func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxFileBytes+1))
	switch {
	case err != nil:
		return "", err
	case len(text) > maxFileBytes:
		return "", fmt.Errorf("%s: past the limit of %d MiB", path, maxFileBytes>>20)
	case strings.ContainsRune(string(text), 0):
		return "", fmt.Errorf("%s: is neither UTF-8 nor UTF-16 with a byte-order mark", path)
	}
	return string(text), nil
}
