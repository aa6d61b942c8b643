package temporal

// This file tells work that was never sent from work that the server has forgotten.
//
// A coordinator can die between recording an attempt and sending it. To send it
// on resume is safe only if the server would still know of it, had it been sent.
// So before its first unsafe attempt each execution leaves a witness, an empty
// workflow. A server that has the witness has lost nothing since.

import (
	"context"
	"strconv"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/pi-graph/pigraph/engine"
)

func witnessWorkflow(workflow.Context, ticket) error { return nil }

// executionID names the execution in which an attempt first began, among those of all runs.
func (e *Executor) executionID(w *engine.Work) string {
	return e.key + "/" + strconv.FormatInt(int64(w.Epoch), 10)
}

func (e *Executor) witness(w *engine.Work) string { return witnessName + "/" + e.executionID(w) }

// leaveWitness must be called before w is sent.
func (e *Executor) leaveWitness(ctx context.Context, w *engine.Work) error {
	if !w.Unsafe || w.Continued || e.witnessed.Load() {
		return nil
	}
	_, err := e.start(ctx, e.witness(w), "", witnessName, ticket{}, keep)
	if err == nil {
		e.witnessed.Store(true)
	}
	return err
}

// wouldRemember reports whether the server would have a record of w, had it been sent.
func (e *Executor) wouldRemember(ctx context.Context, w *engine.Work) (bool, error) {
	if !w.Unsafe {
		return false, nil
	}
	witness, err := e.describe(ctx, e.witness(w), "")
	if missing(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	var namespace *workflowservice.DescribeNamespaceResponse
	err = e.link.patiently(ctx, func(ctx context.Context) (err error) {
		request := &workflowservice.DescribeNamespaceRequest{Namespace: e.config.Client.Namespace}
		namespace, err = e.link.client.WorkflowService().DescribeNamespace(ctx, request)
		return err
	})
	// Closed workflows expire in no exact order, and clocks differ.
	age := time.Since(witness.GetWorkflowExecutionInfo().GetStartTime().AsTime())
	return err == nil && age < namespace.GetConfig().GetWorkflowExecutionRetentionTtl().AsDuration()/2, err
}
