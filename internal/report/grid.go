package report

import (
	"slices"
	"strings"
)

// widestColumn keeps one long name from pushing every row off the page.
const widestColumn = 48

// row is one line of a grid, and the notes under it.
type row struct {
	// mark is one character in the margin, or none.
	mark  string
	cells []string
	notes []string
	// troubled rows are the last to be left out.
	troubled bool
}

// grid writes rows in columns under a header. The last column wraps, and a
// column that no row fills is left out. noun is what a row stands for.
func (p *page) grid(noun string, header []string, rows []row) {
	if len(rows) == 0 {
		return
	}
	rows, omitted := p.mostTelling(rows)
	widths := make([]int, len(header))
	for _, r := range rows {
		for i, cell := range r.cells {
			if cell != "" {
				widths[i] = max(widths[i], width(header[i]), min(width(Escape(cell)), widestColumn))
			}
		}
	}
	p.row(row{cells: header}, widths)
	for _, r := range rows {
		p.row(r, widths)
	}
	if omitted > 0 {
		p.textf(2, "%s", more(omitted, noun))
	}
}

// mostTelling shortens rows, and puts the troubled ones first if it has to.
func (p *page) mostTelling(rows []row) (shown []row, omitted int) {
	if _, omitted := shorten(p, rows, mostRows); omitted == 0 {
		return rows, 0
	}
	troubled := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !r.troubled })
	calm := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.troubled })
	return shorten(p, append(troubled, calm...), mostRows)
}

func (p *page) row(r row, widths []int) {
	prefix, last := pad(r.mark, 2), ""
	for i, cell := range r.cells {
		if i == len(widths)-1 && widths[i] > 0 {
			last = cell
		} else if widths[i] > 0 {
			prefix += pad(Escape(cell), widths[i]) + "  "
		}
	}
	p.hang(prefix, width(prefix), last)
	for _, note := range r.notes {
		p.textf(4, "%s", note)
	}
}

func pad(text string, to int) string { return text + strings.Repeat(" ", max(0, to-width(text))) }
