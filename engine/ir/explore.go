package ir

// This file plays a graph through in supersteps with no data, taking every
// branch that agrees with those taken before. What no play shows, no run can do.

import (
	"encoding/binary"
	"maps"
	"slices"
)

// An effort bounds a search that some graphs would make exponential or
// quadratic. A check whose effort runs out stays silent.
type effort int

// spend takes n units of work, and reports whether there were enough.
func (e *effort) spend(n int) bool {
	*e -= effort(n)
	return *e >= 0
}

// allow returns the effort for one search: a multiple of the graph's size, and
// a share of a reserve that all the graphs in a file draw on.
func (c *checker) allow(multiple int) effort {
	const share = 10_000
	allowed := len(c.net.next)
	if c.reserve.spend(1) {
		allowed += share
	}
	return effort(multiple * allowed)
}

// An arrival is a source of a barrier, by its index in Graph.Edges.
type arrival struct{ edge, node int }

// A moment is the start of a step.
type moment struct {
	pending []int // sorted Node.Index; none if the run is over
	arrived map[arrival]int
	known   facts
}

// A play holds every moment that a graph can come to. The first is the entry.
type play struct {
	moments []moment
	// next are the moments that can follow each, smooth those that can without
	// an error route, and previous the reverse of next.
	next, smooth, previous [][]int
	at                     [][]int      // the moments of each node
	fired                  map[int]bool // barriers

	c      *checker
	ledger *ledger
	number map[*Edge]int
	known  map[string]int
	effort effort
}

// explore returns nil if the graph has too many moments.
func (c *checker) explore() *play {
	l := newLedger(c.g)
	p := c.playWith(l)
	if p == nil && l.comparisons != nil { // facts multiply the moments
		p = c.playWith(&ledger{})
	}
	return p
}

func (c *checker) playWith(l *ledger) *play {
	p := &play{
		c: c, ledger: l, effort: c.allow(30), at: make([][]int, len(c.g.Nodes)),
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

func (p *play) add(m moment) int {
	var counts []int
	for a, count := range m.arrived {
		counts = append(counts, (a.edge*len(p.at)+a.node)*(mostArrivals+1)+count)
	}
	slices.Sort(counts)
	key := keyOf(slices.Concat([]int{len(m.pending), len(m.known)}, m.pending, m.known, counts))
	i, ok := p.known[key]
	if !ok {
		i, p.known[key] = len(p.moments), len(p.moments)
		p.moments = append(p.moments, m)
		p.next, p.smooth, p.previous = append(p.next, nil), append(p.smooth, nil), append(p.previous, nil)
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

func (p *play) choices(n *Node, known facts) (all []choice) {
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
			taken, rest = p.ledger.split(n.Route.Cases[i].When, rest, &p.effort)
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
func (p *play) outcomes(m moment) []choice {
	var certain []int
	var open []*Node
	known := m.known
	for _, n := range p.c.nodes(m.pending) {
		if len(known) > 0 && p.effort.spend(len(known)*len(p.c.writes[n.Index])) {
			known = p.ledger.after(known, p.c.writes[n.Index])
		}
		if n.Route == nil && n.afterFailure() == nil {
			certain = append(certain, p.choices(n, nil)[0].targets...)
		} else {
			open = append(open, n)
		}
	}
	outcomes := []choice{{targets: union(certain, nil), known: known}}
	p.effort.spend(len(certain))
	for _, n := range open {
		var wider []choice
		seen := map[[2]string]int{}
		for _, old := range outcomes {
			for _, more := range p.choices(n, old.known) {
				both := choice{union(old.targets, more.targets), old.failing || more.failing, more.known}
				if !p.effort.spend(len(both.targets) + len(both.known) + 1) {
					return nil
				}
				key := [2]string{keyOf(both.targets), keyOf(both.known)}
				if i, ok := seen[key]; ok {
					wider[i].failing = wider[i].failing && both.failing
				} else {
					seen[key], wider = len(wider), append(wider, both)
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
func (p *play) step(i int) bool {
	g, m := p.c.g, p.moments[i]
	arrived := map[arrival]int{}
	maps.Copy(arrived, m.arrived)
	for _, n := range m.pending {
		for _, e := range g.Nodes[n].Out {
			if a := (arrival{p.number[e], n}); e.IsBarrier() {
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
		due := slices.DeleteFunc(slices.Clone(undecided), func(edge int) bool { return p.awaited(edge, next, undecided) })
		if len(undecided) > 0 && len(due)+len(next.pending) == 0 {
			return false // barriers that wait for one another are the engine's to order
		}
		if !p.effort.spend(1 + len(next.pending) + len(arrived)) {
			return false
		}
		j := p.add(p.fire(next, due))
		p.next[i], p.previous[j] = append(p.next[i], j), append(p.previous[j], i)
		if !outcome.failing {
			p.smooth[i] = append(p.smooth[i], j)
		}
	}
	return p.effort >= 0
}

// fire returns m after the given barriers have fired.
func (p *play) fire(m moment, barriers []int) moment {
	if len(barriers) == 0 {
		return m
	}
	g, arrived := p.c.g, maps.Clone(m.arrived)
	var targets []int
	for _, edge := range barriers {
		p.fired[edge], targets = true, append(targets, g.indexes(g.Edges[edge].To)...)
		for _, n := range g.indexes(g.Edges[edge].From) {
			if arrived[arrival{edge, n}]--; arrived[arrival{edge, n}] <= 0 {
				delete(arrived, arrival{edge, n})
			}
		}
	}
	return moment{union(m.pending, targets), arrived, m.known}
}

// awaited reports whether a source that an active barrier lacks can still run.
func (p *play) awaited(edge int, m moment, undecided []int) bool {
	if !p.effort.spend(len(m.pending) + len(undecided)) {
		return false
	}
	net, self := p.c.net, len(p.at)+edge
	queue, seen := slices.Clone(m.pending), map[int]bool{self: true}
	for _, other := range undecided {
		queue = append(queue, len(p.at)+other)
	}
	for ; len(queue) > 0 && p.effort.spend(1); queue = queue[1:] {
		if v := queue[0]; !seen[v] {
			if m.arrived[arrival{edge, v}] == 0 && slices.Contains(net.next[v], self) {
				return true
			}
			seen[v], queue = true, append(queue, net.next[v]...)
		}
	}
	return false
}
