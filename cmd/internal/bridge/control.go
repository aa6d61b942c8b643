package bridge

// This file has what Pi does with a run that another process executes.

import (
	"fmt"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/pi/app"
)

// concludeDelivery says that a live run has taken an answer.
func concludeDelivery(d *app.Delivered) result {
	return result{
		Text:    fmt.Sprintf("%s\nThe run has not ended, and its result will not come here. Inspect it later.", d),
		Details: map[string]any{"runId": d.RunID, "status": engine.Running, "answered": d.Gates, "pid": d.PID},
	}
}
