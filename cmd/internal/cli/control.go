package cli

// This file has what the command does with a run that another process executes.

import (
	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/app"
)

// concludeDelivery says that a live run has taken an answer. Neither the status nor the exit
// code is one with which a run ends, even if this one has ended since.
func (c *CLI) concludeDelivery(d *app.Delivered) error {
	c.Sayf("%s\nSee how it stands: %s\n", d, c.voice()(app.Remedy{Action: app.ActionInspect, Run: d.RunID}))
	object := struct {
		*app.Delivered `json:",inline"`
		Status         engine.Status `json:"status"`
	}{d, engine.Running}
	_ = c.Print(object, "") // the answer is taken all the same, which the exit code must say
	return ExitDelivered
}
