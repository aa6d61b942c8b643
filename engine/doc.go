// Package engine runs graphs.
package engine
