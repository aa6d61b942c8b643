package temporal

// This file moves values of any size through a server that limits a payload to
// 2 MB and a history to 50 MB.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
)

const (
	inlineBytes = 128 << 10
	partBytes   = 500 << 10 // under the size at which a server warns
)

// A parcel is a value's JSON: itself if it is small, and else the address of its parts.
//
// A part is the input of a workflow of its own, whose start is put off so that
// it never runs. So it needs nobody to be there, and is kept until it is released.
type parcel struct {
	Data  []byte `json:",omitempty"`
	Name  string `json:",omitempty"`
	Parts int    `json:",omitempty"`
}

func (p parcel) part(i int) string { return partName + "/" + p.Name + "/" + strconv.Itoa(i) }

// A caller makes one request of the server, with as many tries as it sees fit.
type caller func(context.Context, func(context.Context) error) error

// pack encodes a value, and stores it in parts on the server if it is too large to go inline.
func (l *link) pack(ctx context.Context, call caller, value any) (parcel, error) {
	data, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err != nil || len(data) <= inlineBytes {
		return parcel{Data: data}, err
	}
	p := parcel{Name: uuid.NewString()}
	for part := range slices.Chunk(data, partBytes) {
		// To start a workflow that is open already is no error.
		o := client.StartWorkflowOptions{
			ID:                       p.part(p.Parts),
			TaskQueue:                partName,
			StartDelay:               keep,
			WorkflowExecutionTimeout: time.Second,
		}
		if err := call(ctx, func(ctx context.Context) error {
			_, err := l.client.ExecuteWorkflow(ctx, o, partName, part)
			return err
		}); err != nil {
			return p, err
		}
		p.Parts++
	}
	return p, nil
}

// errGarbled marks a parcel that arrived and made no sense.
var errGarbled = errors.New("cannot decode what came through Temporal")

// unpack is the reverse of [link.pack].
func (l *link) unpack(ctx context.Context, call caller, p parcel, value any) error {
	data := p.Data
	for i := range p.Parts {
		var part []byte
		if err := call(ctx, func(ctx context.Context) error {
			history := l.client.GetWorkflowHistory(ctx, p.part(i), "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
			if !history.HasNext() {
				return errGarbled
			}
			first, err := history.Next()
			if err != nil {
				return err
			}
			return l.converter().FromPayloads(first.GetWorkflowExecutionStartedEventAttributes().GetInput(), &part)
		}); err != nil {
			return err
		}
		data = append(data, part...)
	}
	if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("%w: %w", errGarbled, err)
	}
	return nil
}

// release closes a parcel's parts. Like any closed workflow they stay readable
// for the namespace's retention period.
func (l *link) release(ctx context.Context, p parcel) {
	for i := range p.Parts {
		once, cancel := context.WithTimeout(ctx, callTimeout)
		err := l.client.TerminateWorkflow(once, p.part(i), "", "delivered")
		cancel()
		if err != nil && !missing(err) {
			return // the rest expire by themselves
		}
	}
}

func (l *link) converter() converter.DataConverter {
	if l.Client.DataConverter != nil {
		return l.Client.DataConverter
	}
	return converter.GetDefaultDataConverter()
}
