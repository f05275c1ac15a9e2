package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth-sched/berth/internal/sim"
)

// mostFindings is how many problems or warnings of one kind a table lists.
const mostFindings = 10

// finding is a problem or a warning.
type finding struct {
	kind            string
	object          sim.Ref
	message, source string
}

func problemFinding(problem sim.Problem) finding {
	return finding{string(problem.Kind), problem.Object, problem.Message, problem.Source}
}

// drawProblems lists all problems, without repeating what stands beside a
// Pending workload or in a step's section.
func drawProblems(p *page, result *sim.Result) {
	if len(result.Problems) == 0 {
		return
	}
	firstSeen := map[sim.Problem]int{}
	for i, section := range steps(result) {
		for _, problem := range section.Problems {
			firstSeen[problem] = cmp.Or(firstSeen[problem], i+1)
		}
	}
	p.paragraph()
	p.textf(0, "Problems")
	drawFindings(p, each(result.Problems, func(problem sim.Problem) finding {
		f := problemFinding(problem)
		if problem.Kind == sim.Unschedulable {
			f.message = ""
		} else if step := firstSeen[problem]; step > 0 {
			f.message = fmt.Sprintf("see step %d", step)
		}
		return f
	}))
}

func drawWarnings(p *page, warnings []sim.Warning) {
	if len(warnings) == 0 {
		return
	}
	p.paragraph()
	p.textf(0, "Warnings")
	drawFindings(p, each(warnings, func(w sim.Warning) finding { return finding{w.Code, w.Object, w.Message, w.Source} }))
}

// drawFindings shortens each kind by itself, so that thousands of one never hide another.
func drawFindings(p *page, findings []finding) {
	var kinds []string
	byKind := map[string][]finding{}
	for _, f := range findings {
		if !slices.Contains(kinds, f.kind) {
			kinds = append(kinds, f.kind)
		}
		byKind[f.kind] = append(byKind[f.kind], f)
	}
	for _, kind := range kinds {
		shown, omitted := shorten(p, byKind[kind], mostFindings)
		for _, f := range shown {
			f.draw(p)
		}
		if omitted > 0 {
			p.textf(2, "%s", more(omitted, kind+" object"))
		}
	}
}

func (f finding) draw(p *page) {
	heading := f.kind
	if f.object != (sim.Ref{}) {
		heading += ": " + name(f.object)
	}
	if f.source != "" {
		heading += " (" + f.source + ")"
	}
	p.textf(2, "%s", heading)
	if f.message != "" {
		p.textf(4, "%s", f.message)
	}
}
