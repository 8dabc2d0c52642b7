// Package store says what the broker's durable state is: the records that
// change it, and the State that results from applying them. Package journal
// keeps the records and the message bodies on disk.
//
// Records hold outcomes and absolute times, so applying them needs no clock and
// no routing. Each starts with
//
//	type u8 | vhost id | object id
//
// and goes on by type. Numbers are varints unless a width is given.
//
//	1 define     kind u8 | two ids it needs | length | data
//	2 drop
//	3 enqueue    count u32 | entries
//	4 remove     count u32 | ranges: first minus the previous last, last minus first
//	5 delivered  the highest sequence that may have been delivered
//	6 attempt    sequence | earlier attempts | due time
//	7 remember   dedup key, 16 bytes | time
//	8 forget     time up to which dedup keys are gone
//	9 counter    the queue's last sequence; object ids up to this one are spent
//
// An entry is a flag byte followed by the fields that differ from the entry
// before it, so a queue of like messages costs about a byte each. A checkpoint
// is made of the same records.
package store
