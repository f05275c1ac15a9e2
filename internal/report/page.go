package report

import (
	"bufio"
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	// pageWidth is kept to wherever the text has a place to break.
	pageWidth = 100
	// mostRows and mostNotes are how long a table and a list under one of its rows may be, unless it is wide.
	mostRows  = 60
	mostNotes = 5
)

// page lays out text for a terminal. All text passes through its methods,
// which escape it. A failed write shows when out is flushed.
type page struct {
	out  *bufio.Writer
	wide bool
	// used is false until something is written, and gap asks for a blank line before whatever comes next.
	used, gap bool
}

// paragraph sets what follows apart from what came before.
func (p *page) paragraph() { p.gap = p.used }

// textf writes text after indent spaces, with further lines indented by two more.
func (p *page) textf(indent int, format string, args ...any) {
	p.hang(strings.Repeat(" ", indent), indent+2, fmt.Sprintf(format, args...))
}

// hang writes text after a prefix that is already escaped, with further lines indented.
func (p *page) hang(prefix string, indent int, text string) {
	if p.gap {
		fmt.Fprintln(p.out)
	}
	p.used, p.gap = true, false
	for _, line := range wrap(Escape(text), max(pageWidth-max(indent, width(prefix)), pageWidth/4), breaks) {
		fmt.Fprintln(p.out, strings.TrimRight(prefix+line, " "))
		prefix = strings.Repeat(" ", indent)
	}
}

// breaks are the places to end a line, best first. Ending at a sentence or a
// clause keeps each of the scheduler's phrases whole, for those who search for it.
var breaks = []string{". ", "; ", ", ", ": ", " "}

func wrap(text string, room int, breaks []string) []string {
	if width(text) <= room || len(breaks) == 0 {
		return []string{text}
	}
	var lines []string
	for piece := range strings.SplitAfterSeq(text, breaks[0]) {
		trimmed := strings.TrimRight(piece, " ")
		if last := len(lines) - 1; last >= 0 && width(lines[last])+width(trimmed) <= room {
			lines[last] += piece
		} else if width(trimmed) <= room {
			lines = append(lines, piece)
		} else {
			lines = append(lines, wrap(piece, room, breaks[1:])...)
		}
	}
	return lines
}

func width(text string) int { return utf8.RuneCountInString(text) }

// shorten returns as much of a list as the page shows, and how many items that leaves out.
func shorten[T any](p *page, list []T, most int) (shown []T, omitted int) {
	if p.wide || len(list) <= most+1 { // saying "1 more" takes as much room as the one
		return list, 0
	}
	return list[:most], len(list) - most
}

// more stands for the items that [shorten] left out.
func more(omitted int, noun string) string {
	return fmt.Sprintf("... and %s (-o wide shows all)", count(omitted, "more "+noun))
}
