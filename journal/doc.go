// Package journal keeps runs on disk, so that one process can carry on where
// another paused, crashed or stalled. A [Journal] is a data folder:
//
//	journal/<name>/1.log, 2.log, …   the events of a run: one segment for each holder
//	journal/<name>/*.sock            the socket of its holder, while it is live
//	runs/<name>.json                 its readable mirror
//	threads/<name>/                  its agents' conversations
//	artifacts/<name>/                its stored replies
//	scratch/<name>/                  its workspaces
//
// A name is the run's id, escaped. [Journal.Create], [Journal.Claim],
// [Journal.Fork] and [Journal.Import] return the run's one [Writer], which is
// the engine's Store and Files. All other methods need no lease and are safe on
// a live run. Every error is an [*engine.Failure].
//
// # Records
//
// A segment is a list of records, with little-endian numbers:
//
//	| 0xFF | kind 1 | length 4 | synced 8 | payload sum 4 | head sum 4 | payload … |
//
// The sums are CRC-32C. The head sum covers the 18 bytes before it and starts
// from the record's offset, so a record is valid in one place only. Synced is
// how much of the file was durable when the record was made: the record attests
// those bytes. Damage that a later record attests is [CodeCorrupt]. Any
// other is a torn tail, as a crash leaves one, and is dropped.
//
// The kinds come in this order, and each payload is JSON:
//
//	H  header  the format version, and who holds the segment
//	B  base    which segment this one continues, and where that one ends
//	E  events  one on each line; any number of these records, and an empty one only attests
//	S  seal    the run's summary; it marks a clean stop, and attests all before it
//
// Zeros may follow the last record of a segment that has no seal.
//
// # Leases
//
// A segment's number is its epoch, and the file is also the lease. A claimant
// writes a header to a new file, locks it, and links it under the next number,
// which only one can do. It may try when the last segment is unlocked, or has
// not been modified for the length of its lease. It then reads and syncs what
// went before, and fixes the end of that in its base record. A holder looks for
// a later segment after each sync, so whatever it was told is durable was there
// when its successor read.
package journal
