// Package engine runs graphs.
//
// A run is a list of events, and a [Run] is their fold. [Start] and [Resume]
// drive a machine that decides which events come next and which work is due.
// The machine has no goroutines, disk or clock; a runner around it gives the
// events to a [Store], and the work to an [Executor] or a Go [Function]. All
// that led to an effect is durable before the effect begins.
//
// With zero [Options] a run lives in memory. Package journal has the durable
// store, package pi the executor for agents, and package ir loads graphs.
// A [Control] answers the gates of a run, or cancels it, while it executes.
//
// Many types here are aliases. To see their fields and methods, ask go doc for the package
// that defines them: engine/event for what a run records, engine/work for what an executor is
// given, and engine/internal/machine for [Run], [Task] and [Summary].
package engine
