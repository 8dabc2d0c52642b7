// Package journal is warren's log: segmented, checksummed and append-only. It
// holds records, which it does not interpret, and bodies, which records name by
// id. What is appended between Begin and End survives a crash whole or not at
// all, and for certain once its Mark is committed.
//
// Committed records are applied to a Machine, whose checkpoints bound recovery
// and say which bodies are still wanted.
//
// Open gives a single node's Log, where a sync commits a batch. A cluster node
// has a Replica, where each batch is a Raft entry, and a Log only for each term
// that it leads. Both are built on one store (store.go).
//
// # Files
//
// Numbers in names are hexadecimal. N comes from one rising counter.
//
//	format                      the format version, as text
//	lock
//	N-SALT.seg                  a segment: batches, in order
//	N-SALT-FIRST-END.pack       the live bodies of rewritten files, ids in [FIRST, END)
//	N-INDEX-SEGMENT.checkpoint  the state as of batch INDEX; replay starts in SEGMENT
//	N.spare, ballast            disk space taken ahead
//	N.tmp                       a file being written
//	N-END.installing            files numbered in [N, END) are not yet the log
//	N-END.installed             they are, and the others no longer
//
// The salt is in the name, so one rename makes a dead segment an empty one.
//
// # Items
//
// Segments and packs are runs of items. Integers are little-endian.
//
//	+-------+--------+--------+-------+---------+--------------+
//	| tag 8 | size 4 | rest 4 | sum 4 | check 4 | payload size |
//	+-------+--------+--------+-------+---------+--------------+
//
// sum is the CRC-32C of the payload. check is a hash of the header, the file's
// salt and the item's offset, so that neither stale bytes nor a body's contents
// pass for an item, and a scan finds the next item after a damaged one.
//
// A body's tag is its id. One larger than a batch is cut into chunks, all in one
// file: rest counts the bytes in later chunks, and these have bit 62 of the tag set.
//
// A frame has a fixed tag, rest counts the bytes of body items that follow it,
// and its payload is:
//
//	+---------+--------+----------+-------------+--------+--------+---------+
//	| index 8 | term 8 | synced 8 | next body 8 | kind 1 | type 1 | records |
//	+---------+--------+----------+-------------+--------+--------+---------+
//
// synced is the last index that was on disk when the frame was written. In a
// batch with bodies, type is 1 if none of them awaits its records. In one without,
// it is the Entry's Type, and records is the data of an opaque one.
//
// A segment is batches, each a frame and its bodies, and then a link frame with
// the number of the next segment. The last segment may end in a seal, a frame
// that is there only for its synced field, and which the next batch overwrites.
//
//	| frame | body | body | frame | frame | body | link or seal | stale bytes |
//
// # Checkpoints
//
//	| index 8 | term 8 | next body 8 | segment 8 | offset 8 | count 8 |
//	| count rows of 64: the files with bodies | the Machine's records | CRC-32C 4 |
//
// A row's second word is 0 if the file has no live body. In the last row it is the
// first body that may still await its records.
//
// # Entries
//
// A batch travels with the check of each item zero. sum covers all but the bodies.
//
//	| sum 4 | next body 8 | size of records 4 | type 1 | records | items |
//
// # Snapshots
//
// A snapshot is sections, each followed by the CRC-32C of all sections so far. So
// every size is verified before it is used. The receiver numbers the files itself.
//
//	"warren snapshot\n", then words: version, index, term, next body,
//	    first unsettled body, size of records, count of files
//	for each file, words: packed, salt, first id, end id, size, largest body
//	the Machine's records
//	a section for each file; the log goes on in the last
//
// # Goroutines and locks
//
// A store runs three goroutines: the applier (apply.go), the keeper, which
// checkpoints and cleans up (keeper.go), and one that takes disk space ahead
// (space.go). A Log runs one, which commits (commit.go) or proposes (leader.go).
//
// Log.mu is never held during I/O or while taking another lock. A Replica's locks
// come first, then keeper.mu, then tail.mu and segment.loading, then the others.
package journal
