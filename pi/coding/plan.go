package coding

// This file holds the rules of work items and plans. Their shapes and sizes are
// the graph's to check, by its schemas.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/coding/internal/checks"
)

const (
	maxWorkItems  = 16
	maxExpansions = 2
)

// A WorkItem is one question for a specialist.
type WorkItem struct {
	ID          string `json:"id"`
	Title       string `json:"title"`
	Instruction string `json:"instruction"`
}

// Evidence is something that a worker saw.
type Evidence struct {
	Kind     string `json:"kind"`
	Location string `json:"location"`
	Detail   string `json:"detail"`
}

// A Finding is a specialist's answer.
type Finding struct {
	WorkItemID string     `json:"workItemId,omitzero"`
	Summary    string     `json:"summary"`
	Evidence   []Evidence `json:"evidence"`
	Risks      []string   `json:"risks"`
	Proposals  []WorkItem `json:"discoveredWorkItems,omitempty"`
}

// A Plan is the changes of a delivery.
type Plan struct {
	Version  int      `json:"version"`
	ID       string   `json:"planId"`
	Revision int      `json:"revision"`
	Changes  []Change `json:"changes"`
}

// A Change is one edit of a plan.
type Change struct {
	ID          string            `json:"changeId"`
	Title       string            `json:"title"`
	Instruction string            `json:"instruction"`
	DependsOn   []string          `json:"dependsOn"`
	Scope       Scope             `json:"scope"`
	Risk        Risk              `json:"risk"`
	Checks      []AcceptanceCheck `json:"acceptanceChecks"`
	// Status is "pending", "applied" or "failed". What a model puts here counts for nothing.
	Status string `json:"status,omitzero"`
}

// A Scope lists files, folders and globs from the root of the repository, which is ".".
type Scope struct {
	Files []string `json:"files"`
}

// A Risk is how dangerous a change is: "low", "medium" or "high".
type Risk struct {
	Level   string   `json:"level"`
	Reasons []string `json:"reasons"`
}

// An AcceptanceCheck names one of the run's checks, or a script in package.json.
type AcceptanceCheck struct {
	Kind   string `json:"kind"`
	Script string `json:"script"`
}

// A survey is the answer of discovery.
type survey struct {
	Items    []WorkItem `json:"workItems"`
	Criteria []string   `json:"acceptanceCriteria"`
	Plan     *Plan      `json:"executionPlan,omitzero"`
}

// An analysis is a survey, as far as specialists have got with it. The items
// that have no finding yet come last.
type analysis struct {
	Survey     survey    `json:"survey"`
	Findings   []Finding `json:"findings"`
	Expansions int       `json:"expansions"`
	Done       bool      `json:"done"`
	// Error is why the survey, or the last round of findings, was refused.
	Error *engine.Failure `json:"error,omitzero"`
}

// check returns what makes a survey unusable. A review has no set of checks, and drops the plan.
func (s *survey) check(set *checks.Set) error {
	for i, item := range s.Items {
		if slices.ContainsFunc(s.Items[:i], func(other WorkItem) bool { return other.ID == item.ID }) {
			return fmt.Errorf("two work items have the id %q", item.ID)
		}
	}
	if set == nil || s.Plan == nil {
		s.Plan = nil
		return nil
	}
	for i := range s.Plan.Changes {
		c := &s.Plan.Changes[i]
		if s.Plan.change(c.ID) != c {
			return fmt.Errorf("two changes have the id %q", c.ID)
		}
		if err := c.check(s.Plan, set); err != nil {
			return fmt.Errorf("change %q: %w", c.ID, err)
		}
	}
	if order := s.Plan.order(); len(order) < len(s.Plan.Changes) {
		var stuck []string
		for i, c := range s.Plan.Changes {
			if !slices.Contains(order, &s.Plan.Changes[i]) {
				stuck = append(stuck, c.ID)
			}
		}
		return fmt.Errorf("a cycle of dependencies holds up the changes %q", stuck)
	}
	return nil
}

func (c *Change) check(p *Plan, set *checks.Set) error {
	for i, id := range c.DependsOn {
		switch {
		case id == c.ID:
			return fmt.Errorf("it depends on itself")
		case p.change(id) == nil:
			return fmt.Errorf("it depends on %q, which is not in the plan", id)
		case slices.Contains(c.DependsOn[:i], id):
			return fmt.Errorf("it depends on %q twice", id)
		}
	}
	for _, file := range c.Scope.Files {
		if !inBounds(file) {
			return fmt.Errorf(`the scope %q is out of bounds; want a file, a folder or a glob from the root of the `+
				`repository, with no "..", ".git" or backslash`, file)
		}
	}
	for _, a := range c.Checks {
		if set.Find(a.Script) == nil {
			return fmt.Errorf("there is no check %q; the checks are %q", a.Script, set.Final())
		}
	}
	return nil
}

// inBounds reports whether an entry of a scope stays inside the repository, and out of Git's own files.
func inBounds(file string) bool {
	if file == "." {
		return true
	}
	unsafe := func(part string) bool {
		return part == "" || part == "." || part == ".." || strings.EqualFold(part, ".git")
	}
	parts := strings.Split(strings.TrimSuffix(file, "/"), "/")
	return !strings.ContainsAny(file, "\\\x00") && !slices.ContainsFunc(parts, unsafe)
}

func (p *Plan) change(id string) *Change {
	if i := slices.IndexFunc(p.Changes, func(c Change) bool { return c.ID == id }); i >= 0 {
		return &p.Changes[i]
	}
	return nil
}

// order returns the changes as they run: each time the first whose dependencies
// are done. It lacks those that a cycle holds up.
func (p *Plan) order() (order []*Change) {
	done := map[string]bool{}
	for {
		i := slices.IndexFunc(p.Changes, func(c Change) bool {
			return !done[c.ID] && !slices.ContainsFunc(c.DependsOn, func(id string) bool { return !done[id] })
		})
		if i < 0 {
			return order
		}
		order = append(order, &p.Changes[i])
		done[p.Changes[i].ID] = true
	}
}

// checksOf returns the names of the checks that some changes list, each once.
func checksOf(set *checks.Set, changes ...*Change) (names []string) {
	for _, c := range changes {
		for _, a := range c.Checks {
			if check := set.Find(a.Script); check != nil {
				names = append(names, check.Name)
			}
		}
	}
	return distinct(names)
}

// due returns the checks that run after a change: its own, but for those that a change still to come lists.
func (p *Plan) due(c *Change, set *checks.Set) []string {
	order := p.order()
	later := checksOf(set, order[slices.Index(order, c)+1:]...)
	return slices.DeleteFunc(checksOf(set, c), func(name string) bool { return slices.Contains(later, name) })
}

// whole returns the scope and the risk of all changes together, which are those of a repair.
func (p *Plan) whole() (all Change) {
	for _, c := range p.Changes {
		all.Scope.Files = append(all.Scope.Files, c.Scope.Files...)
		if c.Risk.Level == "high" {
			all.Risk = Risk{"high", append(all.Risk.Reasons, c.Risk.Reasons...)}
		}
	}
	all.Scope.Files = distinct(all.Scope.Files)
	return all
}

// expand takes in the findings for the items that had none, and the items that they propose.
func (a *analysis) expand(findings []Finding) *engine.Failure {
	known := len(a.Survey.Items)
	for _, f := range findings {
		f.WorkItemID = a.Survey.Items[len(a.Findings)].ID
		a.Findings = append(a.Findings, f)
		for _, item := range f.Proposals {
			i := slices.IndexFunc(a.Survey.Items, func(other WorkItem) bool { return other.ID == item.ID })
			switch {
			case i >= 0 && a.Survey.Items[i] != item:
				return engine.Failf(CodeInvalidPlan,
					"the specialist for %q proposes the work item %q, and another item has that id",
					f.WorkItemID, item.ID)
			case i >= 0 || len(a.Survey.Items) >= maxWorkItems:
			case a.Expansions == maxExpansions:
				return engine.Failf(CodeInvalidPlan,
					"the specialist for %q proposes the work item %q after %d rounds of new items; "+
						"narrow the objective", f.WorkItemID, item.ID, maxExpansions)
			default:
				a.Survey.Items = append(a.Survey.Items, item)
			}
		}
	}
	a.Done = len(a.Survey.Items) == known
	if !a.Done {
		a.Expansions++
	}
	return nil
}

// plan returns the survey's plan, or else one change that may write anywhere.
func (a *analysis) plan(objective string) *Plan {
	if a.Survey.Plan != nil {
		return a.Survey.Plan
	}
	risk := Risk{"low", a.risks()}
	if len(risk.Reasons) > 0 {
		risk = Risk{"high", risk.Reasons[:min(len(risk.Reasons), 16)]}
	}
	change := Change{
		ID:          "aggregate",
		Title:       "Carry out the objective",
		Instruction: objective,
		Scope:       Scope{[]string{"."}},
		Risk:        risk,
	}
	return &Plan{Version: 1, ID: "fallback", Revision: 1, Changes: []Change{change}}
}

func (a *analysis) risks() (risks []string) {
	for _, f := range a.Findings {
		risks = append(risks, f.Risks...)
	}
	return distinct(risks)
}

// distinct returns the items of a list in order, each once.
func distinct[T comparable](list []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}
