// Package journal is warren's log: segmented, checksummed and append-only. It
// holds records, which it does not interpret, and bodies, which records name by
// id. What is appended between Begin and End survives a crash whole or not at
// all, and for certain once its Mark is committed.
//
// Committed records are applied to a Machine, whose checkpoints bound recovery
// and say which bodies are still wanted.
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
// synced is the last index that was on disk when the frame was written. A
// segment is batches, each a frame and its bodies, and then a link frame with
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
// # Goroutines and locks
//
// Four goroutines run: the committer (commit.go, tail.go), the applier
// (apply.go), the keeper, which checkpoints and cleans up (keeper.go), and one
// that takes disk space ahead (space.go). Log.mu is never held during I/O or
// with another lock. tail.mu and segment.loading come before the others.
package journal
