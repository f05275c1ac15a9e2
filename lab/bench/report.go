package main

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// series is one measurement, taken once a round.
type series []float64

func (s series) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// String gives the median and the spread.
func (s series) String() string {
	if len(s) == 1 {
		return number(s[0])
	}
	return fmt.Sprintf("%s (%s–%s)", number(s.median()), number(slices.Min(s)), number(slices.Max(s)))
}

// number rounds to a few digits, and groups thousands.
func number(x float64) string {
	printer := message.NewPrinter(language.English)
	if x >= 100 {
		return printer.Sprintf("%.0f", x)
	}
	return printer.Sprintf("%.3g", x)
}

func times(ratio float64) string { return number(ratio) + "×" }

func megabytes(bytes float64) float64 { return bytes / 1e6 }

func met(ok bool) string {
	if ok {
		return "yes"
	}
	return "**no**"
}

// table starts a Markdown table. Rows follow as they are measured.
func (b *bench) table(title string, columns ...string) {
	fmt.Fprintf(b.out, "\n### %s\n\n", title)
	b.row(columns...)
	fmt.Fprintf(b.out, "|%s\n", strings.Repeat("---|", len(columns)))
}

func (b *bench) row(cells ...string) { fmt.Fprintf(b.out, "| %s |\n", strings.Join(cells, " | ")) }

func (b *bench) note(text string) {
	if text != "" {
		fmt.Fprintf(b.out, "\n%s\n", text)
	}
}
