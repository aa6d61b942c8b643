package ir

// This file simulates a graph in supersteps with no data. It takes every branch that agrees with
// those taken before, so a real run can only do what the simulation has done too. A warning that
// something never happens is therefore safe.

import (
	"encoding/binary"
	"maps"
	"slices"
)

// A budget bounds a search that some graphs would make exponential or
// quadratic. A check whose budget runs out stays silent.
type budget int

// spend takes n units of work, and reports whether there were enough.
func (e *budget) spend(n int) bool {
	*e -= budget(n)
	return *e >= 0
}

// newBudget returns the budget for one search: a multiple of the graph's size, and
// a share of a reserve that all the graphs in a file draw on.
func (c *checker) newBudget(multiple int) budget {
	const share = 10_000
	allowed := len(c.net.next)
	if c.reserve.spend(1) {
		allowed += share
	}
	return budget(multiple * allowed)
}

// An arrival is a source of a barrier, by its index in Graph.Edges.
type arrival struct{ edge, node int }

// A moment is the start of a step.
type moment struct {
	pending []int // sorted Node.Index; none if the run is over
	arrived map[arrival]int
	known   facts
}

// A simulation holds every moment that a graph can come to. The first is the entry.
type simulation struct {
	moments []moment
	// next are the moments that can follow each, withoutFailure those that can if no
	// node fails, and previous the reverse of next.
	next, withoutFailure, previous [][]int
	at                             [][]int      // the moments of each node
	fired                          map[int]bool // barriers

	c         *checker
	factTable *factTable
	number    map[*Edge]int
	known     map[string]int
	budget    budget
}

// simulate returns nil if the graph has too many moments.
func (c *checker) simulate() *simulation {
	l := newFactTable(c.g)
	p := c.simulateWith(l)
	if p == nil && l.comparisons != nil { // facts multiply the moments
		p = c.simulateWith(&factTable{})
	}
	return p
}

func (c *checker) simulateWith(l *factTable) *simulation {
	p := &simulation{
		c: c, factTable: l, budget: c.newBudget(30), at: make([][]int, len(c.g.Nodes)),
		fired: map[int]bool{}, number: map[*Edge]int{}, known: map[string]int{},
	}
	for i, e := range c.g.Edges {
		p.number[e] = i
	}
	p.add(moment{pending: union(nil, c.g.indexes(c.g.Entry))})
	for i := 0; i < len(p.moments); i++ { //nolint:intrange // the loop adds moments
		if len(p.moments[i].pending) > 0 && !p.step(i) {
			return nil
		}
	}
	return p
}

func union(a, b []int) []int {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

func keyOf(numbers []int) string {
	var key []byte
	for _, n := range numbers {
		key = binary.AppendUvarint(key, uint64(n))
	}
	return string(key)
}

func (p *simulation) add(m moment) int {
	var counts []int
	for a, count := range m.arrived {
		counts = append(counts, (a.edge*len(p.at)+a.node)*(mostArrivals+1)+count)
	}
	slices.Sort(counts)
	key := keyOf(slices.Concat([]int{len(m.pending), len(m.known)}, m.pending, m.known, counts))
	i, ok := p.known[key]
	if !ok {
		i = len(p.moments)
		p.known[key] = len(p.moments)
		p.moments = append(p.moments, m)
		p.next = append(p.next, nil)
		p.withoutFailure = append(p.withoutFailure, nil)
		p.previous = append(p.previous, nil)
		for _, n := range m.pending {
			p.at[n] = append(p.at[n], i)
		}
	}
	return i
}

// A choice is what one or more nodes may schedule, and what is known if they do.
type choice struct {
	targets []int
	failing bool // by an error route, or by a resume
	known   facts
}

func (p *simulation) choices(n *Node, known facts) (all []choice) {
	g := p.c.g
	var always []int
	for _, e := range n.Out {
		if !e.IsBarrier() {
			always = append(always, g.indexes(e.To)...)
		}
	}
	rest := []facts{known}
	for i, targets := range n.routeTargets() {
		taken := rest
		if i < len(n.Route.Cases) {
			taken, rest = p.factTable.split(n.Route.Cases[i].When, rest, &p.budget)
		}
		for _, way := range taken {
			all = append(all, choice{targets: append(g.indexes(targets), always...), known: way})
		}
	}
	if n.Route == nil {
		all = []choice{{targets: always, known: known}}
	}
	if targets := n.afterFailure(); targets != nil {
		all = append(all, choice{g.indexes(targets), true, known})
	}
	return all
}

// outcomes combines the choices of the nodes in a step.
func (p *simulation) outcomes(m moment) []choice {
	var certain []int
	var open []*Node
	known := m.known
	for _, n := range p.c.nodes(m.pending) {
		if len(known) > 0 && p.budget.spend(len(known)*len(p.c.writes[n.Index])) {
			known = p.factTable.after(known, p.c.writes[n.Index])
		}
		if n.Route == nil && n.afterFailure() == nil {
			certain = append(certain, p.choices(n, nil)[0].targets...)
		} else {
			open = append(open, n)
		}
	}
	outcomes := []choice{{targets: union(certain, nil), known: known}}
	p.budget.spend(len(certain))
	for _, n := range open {
		var wider []choice
		seen := map[[2]string]int{}
		for _, old := range outcomes {
			for _, more := range p.choices(n, old.known) {
				both := choice{union(old.targets, more.targets), old.failing || more.failing, more.known}
				if !p.budget.spend(len(both.targets) + len(both.known) + 1) {
					return nil
				}
				key := [2]string{keyOf(both.targets), keyOf(both.known)}
				if i, ok := seen[key]; ok {
					wider[i].failing = wider[i].failing && both.failing
				} else {
					seen[key] = len(wider)
					wider = append(wider, both)
				}
			}
		}
		outcomes = wider
	}
	return outcomes
}

// mostArrivals is where the count for a looping source of a barrier stops.
const mostArrivals = 3

// step adds what can follow moment i, and reports whether it could tell.
func (p *simulation) step(i int) bool {
	g := p.c.g
	m := p.moments[i]
	arrived := map[arrival]int{}
	maps.Copy(arrived, m.arrived)
	for _, n := range m.pending {
		for _, e := range g.Nodes[n].Out {
			a := (arrival{p.number[e], n})
			if e.IsBarrier() {
				arrived[a] = min(arrived[a]+1, mostArrivals)
			}
		}
	}
	sources := map[int]int{}
	for a := range arrived {
		sources[a.edge]++
	}
	var full, undecided []int
	for edge, count := range sources {
		if count == len(g.Edges[edge].From) {
			full = append(full, edge)
		} else if g.Edges[edge].Active {
			undecided = append(undecided, edge)
		}
	}
	for _, outcome := range p.outcomes(m) {
		next := p.fire(moment{outcome.targets, arrived, outcome.known}, full)
		due := slices.DeleteFunc(slices.Clone(undecided), func(edge int) bool {
			return p.awaited(edge, next, undecided)
		})
		if len(undecided) > 0 && len(due)+len(next.pending) == 0 {
			return false // barriers that wait for one another are the engine's to order
		}
		if !p.budget.spend(1 + len(next.pending) + len(arrived)) {
			return false
		}
		j := p.add(p.fire(next, due))
		p.next[i] = append(p.next[i], j)
		p.previous[j] = append(p.previous[j], i)
		if !outcome.failing {
			p.withoutFailure[i] = append(p.withoutFailure[i], j)
		}
	}
	return p.budget >= 0
}

// fire returns m after the given barriers have fired.
func (p *simulation) fire(m moment, barriers []int) moment {
	if len(barriers) == 0 {
		return m
	}
	g := p.c.g
	arrived := maps.Clone(m.arrived)
	var targets []int
	for _, edge := range barriers {
		p.fired[edge] = true
		targets = append(targets, g.indexes(g.Edges[edge].To)...)
		for _, n := range g.indexes(g.Edges[edge].From) {
			arrived[arrival{edge, n}]--
			if arrived[arrival{edge, n}] <= 0 {
				delete(arrived, arrival{edge, n})
			}
		}
	}
	return moment{union(m.pending, targets), arrived, m.known}
}

// awaited reports whether a source that an active barrier lacks can still run.
func (p *simulation) awaited(edge int, m moment, undecided []int) bool {
	if !p.budget.spend(len(m.pending) + len(undecided)) {
		return false
	}
	net := p.c.net
	self := len(p.at) + edge
	queue := slices.Clone(m.pending)
	seen := map[int]bool{self: true}
	for _, other := range undecided {
		queue = append(queue, len(p.at)+other)
	}
	for ; len(queue) > 0 && p.budget.spend(1); queue = queue[1:] {
		if v := queue[0]; !seen[v] {
			if m.arrived[arrival{edge, v}] == 0 && slices.Contains(net.next[v], self) {
				return true
			}
			seen[v] = true
			queue = append(queue, net.next[v]...)
		}
	}
	return false
}
