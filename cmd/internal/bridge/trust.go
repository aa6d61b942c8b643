package bridge

// This file keeps a project's graphs and configuration out until the user has agreed to them.

import (
	"cmp"
	"context"
	"slices"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/app/discover"
)

const distrusted = "Pi does not trust this project, so its graphs are left out"

func errDistrusted() error { return engine.Failf(app.CodeNotTrusted, distrusted) }

// distrustNote says so if a project's graphs are left out for this session.
func (c *call) distrustNote() string {
	if c.Caller.Distrusts && c.app.Site.Project() != "" {
		return distrusted + ".\n"
	}
	return ""
}

// narrow sets where graphs are discovered, unless scope is empty. A project that
// Pi distrusts is left out, whatever is on record.
func (c *call) narrow(scope string) (err error) {
	if scope != "" {
		c.app.Scope, err = discover.ParseScope(scope)
		if err != nil {
			return usagef("%v", err)
		}
	}
	if c.Caller.Distrusts {
		if c.app.Scope == discover.Project {
			return errDistrusted()
		}
		c.app.Scope = discover.User
	}
	return nil
}

// checkOrigin refuses a run, which may be nil, of a graph from a project that Pi distrusts.
func (c *call) checkOrigin(run *engine.Run) error {
	if run != nil && c.Caller.Distrusts && app.ScopeOf(run) == discover.Project {
		return errDistrusted()
	}
	return nil
}

// projectToTrust returns the session's project if trusting it would remedy an error, and otherwise "".
func (c *call) projectToTrust(err error) string {
	if err == nil {
		return ""
	}
	site := c.app.Site
	own := []string{cmp.Or(site.Project(), site.ProjectWithAgents()), site.Dir}
	for _, r := range app.AsRefusal(err).Remedies {
		if r.Action == app.ActionTrust && slices.Contains(own, r.Project) {
			return r.Project
		}
	}
	return ""
}

// offerTrust asks the user about a project, if there is one, unless a decision
// is on record or there is nobody to ask. It reports whether they agreed.
func (c *call) offerTrust(ctx context.Context, project string) (bool, error) {
	if project == "" || !c.Caller.HasUI || c.app.Scope == discover.User {
		return false, nil
	}
	if trust, err := c.app.Site.Trust(project); err != nil || trust.Decision != discover.Undecided {
		return false, err
	}
	_, err := c.app.Trust(ctx, c.person())
	if engine.HasCode(err, app.CodeDeclined) {
		return false, nil
	}
	return err == nil, err
}
