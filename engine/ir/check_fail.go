package ir

// This file checks fail nodes. See fail.go.

import "slices"

func (c *checker) checkFailNode(n *Node) {
	if code := n.Code; !blank(code.Source) && len(code.Paths) == 0 && !IsCode(code.Source) {
		c.errorf("FAIL_CODE", c.node(n, "code"),
			`a code is one word of at most 64 characters, such as "TESTS_RED", not %s`,
			quote(code.Source))
	}
	const nothingFollows = "nothing can follow the fail node %s; its resumeAt says where a resume goes"
	for _, e := range n.Out {
		c.errorf("FAIL_HAS_SUCCESSOR", c.edge(e), nothingFollows, quote(n.ID))
	}
	if n.Route != nil {
		c.errorf("FAIL_HAS_SUCCESSOR", c.route(n.Route), nothingFollows, quote(n.ID))
	}
	c.checkResumeAt(n)
	c.checkWorkBeside(n)
}

func (c *checker) checkResumeAt(n *Node) {
	unknown := func(id string) bool { return id != End && c.g.Node(id) == nil }
	switch {
	case n.ResumeAt == nil:
		if checks := c.g.checksOf(n); len(checks) > 1 {
			c.errorf("FAIL_RESUME", c.node(n),
				"what leads here depends on %s; "+
					"give each a fail node of its own, or name in resumeAt a place before them all",
				quoteAll(idsOf(checks), "and"))
		}
	case slices.ContainsFunc(n.ResumeAt, unknown): // reported with the wiring
	case !c.g.leadsBack(n):
		c.errorf("FAIL_RESUME", c.node(n, "resumeAt"),
			"a resume would go to %s, from where nothing leads back here, so the failure would go unchecked; "+
				"name in resumeAt the check, and all that a join after it waits for",
			quoteAll(n.ResumeAt, "and"))
	case !n.IsFinal():
		if decider := c.g.bypassed(n); decider != nil {
			c.errorf("FAIL_RESUME", c.node(n, "resumeAt"),
				"a resume would go to %s and could pass by %s, which also leads here; "+
					"give each a fail node of its own, or name in resumeAt a place before them all",
				quoteAll(n.ResumeAt, "and"), quote(decider.ID))
		}
	}
}

// checkWorkBeside warns about the edges that are followed even when the choice is to fail.
func (c *checker) checkWorkBeside(fail *Node) {
	warned := map[*Edge]bool{}
	for _, choice := range c.g.choicesOf(fail) {
		for _, e := range choice.node.Out {
			// An error route replaces a node's plain edges, but the node still arrives at its barriers.
			followed := !choice.byError || e.IsBarrier()
			if !followed || warned[e] || len(c.g.indexes(e.To)) == 0 {
				continue
			}
			warned[e] = true
			c.warnf("FAIL_BESIDE_WORK", c.edge(e),
				"this edge leads on to %s even when node %s goes to the fail node %s; "+
					"let it start from a node that runs only if the check passes",
				quoteAll(e.To, "and"), quote(choice.node.ID), quote(fail.ID))
		}
	}
}
