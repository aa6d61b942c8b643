package app

// This file checks the installation.

import (
	"context"

	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/pi"
)

// A Checkup is what [App.Doctor] found. Each error says why the part before it is incomplete.
type Checkup struct {
	Pi    pi.Installation
	PiErr error

	Catalog    Catalog
	CatalogErr error

	DataDir string
	Data    journal.Report
	DataErr error
}

// Doctor checks Pi, its model, the graph folders and every stored run. It spends nothing.
func (a *App) Doctor(ctx context.Context) Checkup {
	agents := pi.New(a.Pi)
	defer agents.Close()
	c := Checkup{DataDir: a.Journal.Dir()}
	c.Pi, c.PiErr = agents.Installation(ctx, a.Site.Dir)
	c.Catalog, c.CatalogErr = a.Catalog(ctx)
	c.Data, c.DataErr = a.Journal.Check()
	return c
}
