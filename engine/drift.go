package engine

// This file marks the refusals that [Resumption.AcceptDrift] overrides.

import "errors"

type drift struct{ error }

func (d drift) Unwrap() error { return d.error }

// Drift marks an error with which [Function.Open] refuses a resume because the run's
// surroundings have changed. A front end then offers [Resumption.AcceptDrift].
func Drift(err error) error { return drift{err} }

// IsDrift reports whether err, or an error that it wraps, came from [Drift].
func IsDrift(err error) bool { return errors.As(err, new(drift)) }
