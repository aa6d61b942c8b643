package journal

// This file frames records, and tells a torn tail from damage.

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

// These constants are frozen: every format version frames its header this way.
const (
	marker   = 0xFF // occurs in no UTF-8 text, so records can be found past damage
	headSize = 22

	kindHeader = 'H'
	kindBase   = 'B'
	kindEvents = 'E'
	kindSeal   = 'S'
)

type record struct {
	kind    byte
	offset  int64 // in the file
	synced  int64
	payload []byte
}

func (r record) end() int64 { return r.offset + headSize + int64(len(r.payload)) }

func checksum(seed int64, data []byte) uint32 {
	// The table is made on first use, so it adds nothing to start-up.
	return crc32.Update(uint32(seed), crc32.MakeTable(crc32.Castagnoli), data)
}

// beginRecord appends room for a head. The caller appends the payload and calls frame.
func beginRecord(dst []byte) []byte { return append(dst, make([]byte, headSize)...) }

// frame fills in the head of the record that is all of data and will lie at offset.
func frame(data []byte, kind byte, offset, synced int64) {
	data[0], data[1] = marker, kind
	binary.LittleEndian.PutUint32(data[2:], uint32(len(data)-headSize))
	binary.LittleEndian.PutUint64(data[6:], uint64(synced))
	binary.LittleEndian.PutUint32(data[14:], checksum(0, data[headSize:]))
	binary.LittleEndian.PutUint32(data[18:], checksum(offset, data[:18]))
}

// A window is the part of a file that begins at offset.
type window struct {
	data   []byte
	offset int64
}

func (w window) skip(n int) window { return window{w.data[n:], w.offset + int64(n)} }

// head returns the record at the start of the window, without its payload, if its head is intact.
func (w window) head() (record, bool) {
	d := w.data
	if len(d) < headSize || d[0] != marker || binary.LittleEndian.Uint32(d[18:]) != checksum(w.offset, d[:18]) {
		return record{}, false
	}
	return record{kind: d[1], offset: w.offset, synced: int64(binary.LittleEndian.Uint64(d[6:]))}, true
}

// record returns the record at the start of the window, if it is intact.
func (w window) record() (record, bool) {
	r, ok := w.head()
	if !ok {
		return r, false
	}
	end := headSize + int64(binary.LittleEndian.Uint32(w.data[2:]))
	if end > int64(len(w.data)) {
		return r, false
	}
	r.payload = w.data[headSize:end]
	return r, binary.LittleEndian.Uint32(w.data[14:]) == checksum(0, r.payload)
}

// records returns the intact records at the start of the window, and what follows them.
func (w window) records() (all []record, rest window) {
	for {
		r, ok := w.record()
		if !ok {
			return all, w
		}
		all = append(all, r)
		w = w.skip(headSize + len(r.payload))
	}
}

// attested reports whether a record in the window says that the window's first byte was
// durable. Damage at that byte is then corruption, and not a write that a crash cut short.
func (w window) attested() bool {
	start := w.offset
	for {
		i := bytes.IndexByte(w.data, marker)
		if i < 0 {
			return false
		}
		w = w.skip(i)
		if r, ok := w.head(); ok && r.synced > start {
			return true
		}
		w = w.skip(1)
	}
}

// last returns the record that ends the window, if there is an intact one.
func (w window) last() (record, bool) {
	i := len(w.data)
	for {
		i = bytes.LastIndexByte(w.data[:i], marker)
		if i < 0 {
			return record{}, false
		}
		if r, ok := w.skip(i).record(); ok {
			return r, r.end() == w.offset+int64(len(w.data))
		}
	}
}

// used returns the length of the window without the zeros at its end.
func (w window) used() int { return len(bytes.TrimRight(w.data, "\x00")) }
