package pitest

// This file bills a request's input as providers with a prompt cache do. A token is taken to be four bytes.

import (
	"crypto/sha256"
	"slices"
)

const (
	bytesPerToken = 4
	// leastCached is the shortest prefix that is cached, in tokens.
	leastCached = 1024
	// lookBack is how many blocks before a mark Anthropic searches for an entry.
	lookBack = 20
	// chunkTokens is the step in which the other providers match a prefix.
	chunkTokens = 128
)

// A part is a piece of a request, in the order in which a provider reads it.
type part struct {
	text   string
	marked bool // with cache_control
}

// A cut is a prefix of a request at which a cache can have an entry.
type cut struct {
	tokens int
	hash   [sha256.Size]byte
	marked bool
}

// cutsOf returns the prefixes of a request to a model that end with each of its parts.
func cutsOf(model string, parts []part) (cuts []cut) {
	hash := sha256.Sum256([]byte(model))
	size := 0
	for _, p := range parts {
		hash = sha256.Sum256(append(hash[:], p.text...))
		size += len(p.text)
		cuts = append(cuts, cut{size / bytesPerToken, hash, p.marked})
	}
	return cuts
}

// chunksOf returns a request as a provider sees it that needs no marks.
func chunksOf(r *Request) (parts []part) {
	text := []byte(encode(r.Schemas) + r.System)
	for _, m := range r.Messages {
		text = append(text, m.Role+m.Text...)
	}
	for chunk := range slices.Chunk(text, chunkTokens*bytesPerToken) {
		parts = append(parts, part{string(chunk), true})
	}
	return parts
}

// bill sets a turn's input tokens by what the cache holds now, and returns the entries that its reply will add.
// Anthropic's API writes only at marks, and charges extra for it. The others cache every prefix for nothing.
func (s *Server) bill(r *Request, turn *Turn) (entries []cut) {
	automatic := r.parts == nil
	cuts := cutsOf(r.Model, r.parts)
	if automatic {
		cuts = cutsOf(r.Model, chunksOf(r))
	}
	read, written := 0, 0
	for i, c := range cuts {
		if !c.marked || c.tokens < leastCached {
			continue
		}
		for _, earlier := range cuts[max(i-lookBack, 0) : i+1] {
			if s.cached[earlier.hash] {
				read = max(read, earlier.tokens)
			}
		}
		entries = append(entries, c)
		written = c.tokens
	}
	turn.CacheRead = read
	if !automatic {
		turn.CacheWrite = written - read
	}
	turn.Input = cuts[len(cuts)-1].tokens - turn.CacheRead - turn.CacheWrite
	turn.Output = max(turn.Output, 1)
	return entries
}
