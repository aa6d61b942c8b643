package app

// This file has the table of actions, and the one function that enforces it.

import (
	"context"
	"maps"
	"slices"

	"github.com/pi-graph/pigraph/engine"
	"github.com/pi-graph/pigraph/engine/state"
)

// An Action is something that a caller can ask for: a method of [App], or an option of one.
type Action string

// The actions.
const (
	ActionListGraphs Action = "listGraphs"
	ActionOpenFile   Action = "openFile" // give a graph by its path
	ActionValidate   Action = "validate"
	ActionVisualize  Action = "visualize"
	ActionTrust      Action = "trust"
	ActionDistrust   Action = "distrust"
	ActionSave       Action = "save"       // keep a one-off graph in a file
	ActionEditPolicy Action = "editPolicy" // done in an editor, and not by the service

	ActionStart    Action = "start"
	ActionRehearse Action = "rehearse"
	ActionNameRun  Action = "nameRun"

	ActionRerun   Action = "rerun"
	ActionPreview Action = "preview"
	ActionRedo    Action = "redo"
	ActionUntil   Action = "until"

	ActionResume      Action = "resume"
	ActionAnswer      Action = "answer"
	ActionGuide       Action = "guide" // resume a run that needs attention, with further guidance
	ActionRetryFailed Action = "retryFailed"
	ActionRaiseLimit  Action = "raiseLimit"
	ActionForceGraph  Action = "forceGraph"
	ActionStoredGraph Action = "storedGraph"
	ActionLocateGraph Action = "locateGraph" // say where a run's graph is now
	ActionAcceptDrift Action = "acceptDrift"
	ActionChangeModel Action = "changeModel"
	ActionChangeDir   Action = "changeDir"
	ActionModelFor    Action = "modelFor" // give a role or an agent its model
	ActionFallback    Action = "fallback"
	ActionMaxWait     Action = "maxWait"

	ActionResumeOnWorkers Action = "resumeOnWorkers"
	ActionResumeLocally   Action = "resumeLocally"

	ActionDetach     Action = "detach"
	ActionNotify     Action = "notify"
	ActionHandOver   Action = "handOver" // detach a run that is live
	ActionWatch      Action = "watch"
	ActionSteer      Action = "steer"
	ActionCancelNode Action = "cancelNode"

	ActionInspect     Action = "inspect"
	ActionHistory     Action = "history"
	ActionTranscript  Action = "transcript"
	ActionCancel      Action = "cancel"
	ActionFork        Action = "fork"
	ActionDelete      Action = "delete"
	ActionForceDelete Action = "forceDelete"
)

// Who says which callers may take an action. In a rehearsal, which spends and
// touches nothing, a model may take any.
type Who int

// The callers. A Go program counts as the person who wrote it.
const (
	// PersonOnly is the zero value, so an action that is not in the table is no model's.
	PersonOnly Who = iota
	// Vouched is a person, or a model for whose request a person vouches.
	Vouched
	// Starter is a person, or the model of the session that started the run.
	Starter
	// Anyone is a person or a model.
	Anyone
)

// actions is the table. The phrase completes "only a person may".
var actions = map[Action]struct {
	who    Who
	phrase string
}{
	ActionListGraphs: {Anyone, "list graphs"},
	ActionOpenFile:   {Anyone, "open a graph's file"},
	ActionValidate:   {Anyone, "validate a graph"},
	ActionVisualize:  {Anyone, "draw a graph"},
	ActionTrust:      {PersonOnly, "trust a project"},
	ActionDistrust:   {Anyone, "distrust a project"},
	ActionSave:       {PersonOnly, "save a one-off graph"},
	ActionEditPolicy: {PersonOnly, "loosen a graph's policy"},

	ActionStart:    {Anyone, "start a run"},
	ActionRehearse: {Anyone, "rehearse a graph"},
	ActionNameRun:  {Anyone, "name a run"},

	ActionRerun:   {Anyone, "rerun a run"},
	ActionPreview: {Anyone, "preview a run"},
	ActionRedo:    {PersonOnly, "have a node redone, with its effects"},
	ActionUntil:   {Anyone, "stop a run after a node"},

	ActionResume:      {Anyone, "resume a run"},
	ActionAnswer:      {Vouched, "answer a gate"},
	ActionGuide:       {Anyone, "give a run guidance"},
	ActionRetryFailed: {Anyone, "retry what failed"},
	ActionRaiseLimit:  {PersonOnly, "raise a limit"},
	ActionForceGraph:  {Vouched, "carry on with a changed graph"},
	ActionStoredGraph: {Anyone, "carry on with the stored graph"},
	ActionLocateGraph: {Anyone, "say where a run's graph is"},
	ActionAcceptDrift: {PersonOnly, "accept a change to a run's surroundings"},
	ActionChangeModel: {Anyone, "change a run's model"},
	ActionChangeDir:   {Anyone, "change a run's folder"},
	ActionModelFor:    {Anyone, "choose the model of a role or an agent"},
	ActionFallback:    {Anyone, "give a run fallback models"},
	ActionMaxWait:     {Anyone, "say how long a run waits for a provider"},

	ActionResumeOnWorkers: {Anyone, "resume a run on its workers"},
	ActionResumeLocally:   {Anyone, "move a run to this machine"},

	ActionDetach:     {Anyone, "run in the background"},
	ActionNotify:     {PersonOnly, "give a run a command to notify with"},
	ActionHandOver:   {PersonOnly, "move a live run to the background"},
	ActionWatch:      {Anyone, "watch a run"},
	ActionSteer:      {Starter, "steer a run that this session did not start"},
	ActionCancelNode: {PersonOnly, "stop one node"},

	ActionInspect:     {Anyone, "inspect a run"},
	ActionHistory:     {Anyone, "read a run's history"},
	ActionTranscript:  {Anyone, "read a transcript"},
	ActionCancel:      {Starter, "cancel a run that this session did not start"},
	ActionFork:        {Anyone, "fork a run"},
	ActionDelete:      {Anyone, "delete a run"},
	ActionForceDelete: {PersonOnly, "force the deletion of a run"},
}

// Actions returns all actions, in order of name.
func Actions() []Action { return slices.Sorted(maps.Keys(actions)) }

// Who returns who may take the action.
func (action Action) Who() Who { return actions[action].who }

// A Proposal is an action that a model asks for.
type Proposal struct {
	Action Action
	RunID  string
	// Run is the run as it stands. It is nil if there is none, or it has only a mirror.
	Run *engine.Run
	// Since is when there came to be something to decide.
	Since engine.Millis

	// Gate and Answer are those of [ActionAnswer].
	Gate   engine.Gate
	Answer state.Value
	// Graph is the changed graph of [ActionForceGraph].
	Graph *Source
}

// A Voucher returns a nil error if a person stands behind a model's proposal.
// It also says how they did, which the run records with an answer.
type Voucher func(context.Context, Proposal) (by string, err error)

type modelCaller struct {
	vouch   Voucher
	session string // or "", if it is unknown
}

// mark returns what a run that the model starts records of that. It has the
// run's id, so that a fork, which copies it, is not the model's too.
func (m *modelCaller) mark(runID string) state.Value { return state.Strings(m.session, runID) }

// started reports whether the model has started a run, which may be nil.
func (m *modelCaller) started(run *engine.Run) bool {
	return m.session != "" && run != nil && state.Equal(run.Info.Meta.Get(starterKey), m.mark(run.ID))
}

// noteStarter records, in the first execution of a run or a fork, which model starts it, if one does.
func (a *App) noteStarter(x *Execution) {
	if a.model != nil && a.model.session != "" {
		x.Info.Meta = x.Info.Meta.With(starterKey, a.model.mark(x.RunID))
	}
}

// ForModel returns the service as a model gets it. It refuses what only a person
// may do, and puts what is [Vouched] to vouch. If vouch is nil, that is refused too.
// The result shares a's processes, so only a needs to be closed.
func (a *App) ForModel(vouch Voucher) *App { return a.ForModelIn("", vouch) }

// ForModelIn is [App.ForModel] for the model of the Pi session with this id. That one may
// also steer and cancel the runs that it starts, through this App or any other.
func (a *App) ForModelIn(session string, vouch Voucher) *App {
	restricted := *a
	restricted.model = &modelCaller{vouch: vouch, session: session}
	return &restricted
}

// permit returns a nil error if the caller may take an action. If a person had
// to vouch for it, vouchedBy says how they did.
func (a *App) permit(ctx context.Context, p Proposal) (vouchedBy string, err error) {
	rule := actions[p.Action]
	switch {
	case a.model == nil, rule.who == Anyone, p.Run != nil && p.Run.Info.Rehearsal():
		return "", nil
	case rule.who == Starter && a.model.started(p.Run):
		return "", nil
	case rule.who == Vouched && a.model.vouch != nil:
		return a.model.vouch(ctx, p)
	}
	return "", refusef(CodeNeedsPerson, "a model is asking, and only a person may %s", rule.phrase)
}

// permitAll is [App.permit] for the actions that are asked for, on a run that may be nil.
func (a *App) permitAll(ctx context.Context, run *engine.Run, asked map[Action]bool) error {
	for _, action := range slices.Sorted(maps.Keys(asked)) {
		if !asked[action] {
			continue
		}
		if _, err := a.permit(ctx, Proposal{Action: action, Run: run}); err != nil {
			return err
		}
	}
	return nil
}
