package report

import (
	"slices"
	"strconv"

	"github.com/berth-sched/berth/internal/rehearse"
)

type survivalDoc struct {
	By     string    `json:"by"`
	Failed int       `json:"failed"`
	Cases  []caseDoc `json:"cases"`
}

type caseDoc struct {
	Name      string       `json:"name"`
	Nodes     []string     `json:"nodes"`
	Survives  bool         `json:"survives"`
	Workloads []impactDoc  `json:"workloads"`
	Problems  []problemDoc `json:"problems"`
}

type impactDoc struct {
	Namespace   string `json:"namespace"`
	Object      string `json:"object"`
	ReadyBefore int    `json:"readyBefore"`
	FewestReady int    `json:"fewestReady"`
	ReadyAfter  int    `json:"readyAfter"`
	LosesAll    bool   `json:"losesAll"`
	Recovers    bool   `json:"recovers"`
	Message     string `json:"message"`
}

func newSurvivalDoc(s rehearse.Survival) *survivalDoc {
	return &survivalDoc{By: s.By, Failed: s.Failures(), Cases: each(s.Cases, func(c rehearse.Case) caseDoc {
		return caseDoc{Name: c.Name, Nodes: c.Nodes, Survives: c.Survives(),
			Workloads: each(c.Impacts, newImpactDoc), Problems: each(c.Problems, newProblemDoc)}
	})}
}

func newImpactDoc(i rehearse.Impact) impactDoc {
	return impactDoc{Namespace: i.Workload.Namespace, Object: i.Workload.String(),
		ReadyBefore: i.Before, FewestReady: i.Fewest, ReadyAfter: i.After,
		LosesAll: i.LosesAll(), Recovers: i.Recovers(), Message: i.Message}
}

func drawSurvival(p *page, s rehearse.Survival) {
	p.paragraph()
	subject := "LOST"
	if s.By == rehearse.Upgrade {
		subject = "DRAINED"
		p.textf(0, "Draining and uncordoning each node in turn")
	} else {
		p.textf(0, "Losing each %s in turn", s.By)
	}
	var rows []row
	var survived []string
	for _, c := range slices.SortedFunc(slices.Values(s.Cases), func(a, b rehearse.Case) int { return compareNames(a.Name, b.Name) }) {
		rows = append(rows, p.caseRows(c)...)
		if c.Survives() {
			survived = append(survived, c.Name)
		}
	}
	p.grid("failure", []string{subject, "WORKLOAD", "READY", "FEWEST", "AFTER", "RESULT"}, rows)
	if len(survived) > 0 {
		p.textf(2, "Every workload survives %d of %s: %s", len(survived), count(len(s.Cases), "case"), p.list(survived))
	}
}

// caseRows shows what fails in a case and, on a wide page, what recovers too.
func (p *page) caseRows(c rehearse.Case) []row {
	var rows []row
	for _, problem := range c.Problems {
		rows = append(rows, row{cells: []string{c.Name, "", "", "", "", string(problem.Kind)}, notes: []string{problem.Message}, troubled: true})
	}
	for _, impact := range c.Impacts {
		if !impact.Fails() && !p.wide {
			continue
		}
		r := row{troubled: !impact.Recovers(), cells: []string{c.Name, name(impact.Workload),
			strconv.Itoa(impact.Before), strconv.Itoa(impact.Fewest), strconv.Itoa(impact.After), result(impact)}}
		if impact.Message != "" {
			r.notes = []string{impact.Message}
		}
		rows = append(rows, r)
	}
	return rows
}

func result(impact rehearse.Impact) string {
	switch {
	case impact.LosesAll() && impact.Recovers():
		return "loses all replicas, then recovers"
	case impact.LosesAll():
		return "loses all replicas, does not recover"
	case impact.Recovers():
		return "recovers"
	}
	return "does not recover"
}
