package dag

// This file reads the settings of task graphs from the environment.

import (
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/pi-graph/pigraph/engine/state"
)

// Settings are what the environment says about task graphs. A cap or a timeout
// of 0 is no limit. The first four are fixed when a run is planned.
type Settings struct {
	NodeTimeout    time.Duration // of one attempt
	RouteCap       int           // characters of an answer that a later prompt gets
	OutputCap      int           // for subtasks that set none
	MinOutputChars int           // likewise

	// Model is a full Pi model object, or missing.
	Model state.Value
	// TraceDir is where runs are traced, or empty.
	TraceDir string
}

// SettingsFrom reads the PI_GRAPH_ variables. A value that makes no sense gives the default.
func SettingsFrom(getenv func(string) string) Settings {
	number := func(name string, fallback int) int {
		n, err := strconv.ParseFloat(strings.TrimSpace(getenv(name)), 64)
		if err != nil || !(n >= 0) || math.IsInf(n, 0) {
			return fallback
		}
		return int(min(n, math.MaxInt32))
	}
	s := Settings{
		NodeTimeout:    time.Duration(number("PI_GRAPH_NODE_TIMEOUT_MS", 300_000)) * time.Millisecond,
		RouteCap:       number("PI_GRAPH_ROUTE_CAP", 0),
		OutputCap:      number("PI_GRAPH_OUTPUT_CAP", 6000),
		MinOutputChars: number("PI_GRAPH_MIN_OUTPUT_CHARS", 20),
		TraceDir:       getenv("PI_GRAPH_TRACE_DIR"),
	}
	if model, _ := state.Parse([]byte(getenv("PI_GRAPH_MODEL_JSON"))); model.Kind() == state.ObjectKind {
		s.Model = model
	}
	return s
}

// AgentDir returns the project's own Pi configuration, if task graphs in dir
// are to use it, and otherwise "". Its files can run commands, so the caller
// must know that the project is trusted.
func (s Settings) AgentDir(dir string) string {
	own := filepath.Join(dir, ".pi-agent")
	if stat, err := os.Stat(own); s.Model.Exists() || err != nil || !stat.IsDir() {
		return ""
	}
	return own
}
