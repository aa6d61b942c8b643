package reuse

// This file hands out each earlier result at most once, in order.

import (
	"github.com/pi-graph/pigraph/engine"
)

// An index finds the results that no task has taken. Its user must hold the memory's lock.
type index struct {
	retry bool
	taken map[string]bool // by ID
	// byRequest has the results for each request, with and without their instance.
	byRequest map[slot][]*result
	// byPlace has the results of each instance, and those of each node for an item.
	byPlace map[slot][]*result
}

// A slot is where results are filed.
type slot struct {
	key      string
	instance engine.Instance
}

func (r request) slot(in engine.Instance) slot { return slot{r.Key + r.Thread, in} }

func newIndex(l *Ledger) *index {
	x := &index{
		retry:     l.Retry,
		taken:     map[string]bool{},
		byRequest: map[slot][]*result{},
		byPlace:   map[slot][]*result{},
	}
	succeeded := map[slot]bool{}
	for _, r := range l.Results {
		own := r.Request.slot(r.Instance)
		succeeded[own] = succeeded[own] || r.Status == engine.Completed
	}
	for _, r := range l.Results {
		// A failure keeps its own task from taking the result of another, such as a voter beside it.
		// A rerun skips it if the task went on to succeed; a retry takes the same way again.
		if r.Status == engine.Completed || l.Retry || !succeeded[r.Request.slot(r.Instance)] {
			x.add(r)
		}
	}
	return x
}

// commonSlot returns where a task looks that has no result of its own. A retry checks next to nothing, so
// there a result goes only to the same node with the same item, which may have moved in its list.
func (x *index) commonSlot(r request, in engine.Instance, item string) slot {
	if x.retry {
		return slot{r.Key + r.Thread + " " + item, in.Plain()}
	}
	return r.slot("")
}

func (x *index) add(r *result) {
	file := func(in map[slot][]*result, s slot) { in[s] = append(in[s], r) }
	file(x.byRequest, r.Request.slot(r.Instance))
	if r.Status != engine.Failed && !r.Pinned {
		file(x.byRequest, x.commonSlot(r.Request, r.Instance, r.Item))
	}
	if r.cached == "" {
		file(x.byPlace, slot{"", r.Instance.Authored()})
		file(x.byPlace, slot{"item " + r.Item, r.Instance.Authored().Plain()})
	}
}

// first returns the first result in a slot that is free and fits, or nil.
func (x *index) first(in map[slot][]*result, s slot, fits func(*result) bool) *result {
	for _, r := range in[s] {
		if !x.taken[r.ID] && fits(r) {
			return r
		}
	}
	return nil
}

// take sets aside a result for a request that is none of those rejected, or returns nil. A task gets
// its own if it can, so that equal tasks do not swap results by the accident of which starts first.
func (x *index) take(request request, in engine.Instance, item string, rejected map[*result]bool) *result {
	for _, s := range []slot{request.slot(in), x.commonSlot(request, in, item)} {
		if r := x.first(x.byRequest, s, func(r *result) bool { return !rejected[r] }); r != nil {
			x.taken[r.ID] = true
			return r
		}
	}
	return nil
}

// counterpart returns a result of the same task that fits, whatever it was given, or nil. That is one for the
// same item, or else the one at the same position whose item is gone from the list.
func (x *index) counterpart(
	in engine.Instance, item string, isListed func(string) bool, fits func(*result) bool,
) *result {
	in = in.Authored() // the levels that a flow was compiled to may change with any edit
	sameItem := func(r *result) bool { return r.Item == item && fits(r) }
	if r := x.first(x.byPlace, slot{"", in}, sameItem); r != nil {
		return r
	}
	if r := x.first(x.byPlace, slot{"item " + item, in.Plain()}, sameItem); r != nil {
		return r
	}
	return x.first(x.byPlace, slot{"", in}, func(r *result) bool { return !isListed(r.Item) && fits(r) })
}
