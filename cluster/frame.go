package cluster

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	pb "go.etcd.io/raft/v3/raftpb"
)

// A link carries frames. Integers are little-endian. The link says whom a
// message is from and to, and its entries follow on from its index.
//
//	frame    | flags 1 | serving 8 | applied 8 | a message, if the flags say so |
//	message  | type 1 | term 8 | log term 8 | index 8 | commit 8 | hint 8 | entries 4 | length 1 | context |
//	entry    | term 8 | type 1 | length 4 | data |
const (
	beaconBytes  = 17
	messageBytes = 46
	entryBytes   = 13

	maxFrameEntries = 1 << 20
	maxFrameBytes   = 1 << 30
	// trustedBytes is how much is allocated on the word of a length.
	trustedBytes = 4 << 20
)

const (
	flagMessage = 1 << iota
	flagReject
	flagFull
	flagAbstains
)

// beacon is what every frame says of its sender.
type beacon struct {
	serving  uint64 // the term in which it serves clients, or 0
	applied  uint64
	full     bool // its disk
	abstains bool // it does not want to lead
}

type frame struct {
	beacon
	message *pb.Message // nil in a ping
}

var le = binary.LittleEndian

func flagIf(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}

// writeFrame leaves errors to w's Flush. Large data goes past w's buffer.
func writeFrame(w *bufio.Writer, f frame) {
	m := f.message
	b := append(w.AvailableBuffer(), flagIf(m != nil, flagMessage)|flagIf(m.GetReject(), flagReject)|flagIf(f.full, flagFull)|flagIf(f.abstains, flagAbstains))
	b = le.AppendUint64(le.AppendUint64(b, f.serving), f.applied)
	if m != nil {
		b = append(b, byte(m.GetType()))
		for _, v := range [...]uint64{m.GetTerm(), m.GetLogTerm(), m.GetIndex(), m.GetCommit(), m.GetRejectHint()} {
			b = le.AppendUint64(b, v)
		}
		b = append(append(le.AppendUint32(b, uint32(len(m.Entries))), byte(len(m.Context))), m.Context...)
	}
	_, _ = w.Write(b)
	for _, e := range m.GetEntries() {
		b = append(le.AppendUint64(w.AvailableBuffer(), e.GetTerm()), byte(e.GetType()))
		_, _ = w.Write(le.AppendUint32(b, uint32(len(e.Data))))
		_, _ = w.Write(e.Data)
	}
}

var errBadFrame = errors.New("a peer sent a malformed frame")

// take returns the next n bytes, which are valid until the next read.
func take(r *bufio.Reader, n int) ([]byte, error) {
	b, err := r.Peek(n)
	if err == nil {
		_, err = r.Discard(n)
	}
	return b, err
}

func readFrame(r *bufio.Reader) (f frame, err error) {
	b, err := take(r, beaconBytes)
	if err != nil {
		return f, err
	}
	flags := b[0]
	f.beacon = beacon{serving: le.Uint64(b[1:]), applied: le.Uint64(b[9:]), full: flags&flagFull != 0, abstains: flags&flagAbstains != 0}
	if flags&flagMessage == 0 {
		return f, nil
	}
	if b, err = take(r, messageBytes); err != nil {
		return f, err
	}
	m := &pb.Message{
		Type: new(pb.MessageType(b[0])), Reject: new(flags&flagReject != 0),
		Term: new(le.Uint64(b[1:])), LogTerm: new(le.Uint64(b[9:])), Index: new(le.Uint64(b[17:])),
		Commit: new(le.Uint64(b[25:])), RejectHint: new(le.Uint64(b[33:])),
	}
	count := le.Uint32(b[41:])
	// Raft takes a message of term 0 for one of its own.
	if !travels(m.GetType()) || m.GetTerm() == 0 || count > maxFrameEntries || count > 0 && m.GetType() != pb.MsgApp {
		return f, fmt.Errorf("%w: %v of term %d with %d entries", errBadFrame, m.GetType(), m.GetTerm(), count)
	}
	if m.Context, err = readData(r, int(b[45])); err != nil {
		return f, err
	}
	f.message = m
	return f, readEntries(r, m, uint64(count))
}

func travels(t pb.MessageType) bool {
	switch t {
	case pb.MsgApp, pb.MsgAppResp, pb.MsgHeartbeat, pb.MsgHeartbeatResp, pb.MsgTimeoutNow,
		pb.MsgVote, pb.MsgVoteResp, pb.MsgPreVote, pb.MsgPreVoteResp:
		return true
	}
	return false
}

func readEntries(r *bufio.Reader, m *pb.Message, count uint64) error {
	var total uint64
	for i := range count {
		b, err := take(r, entryBytes)
		if err != nil {
			return err
		}
		e := &pb.Entry{Index: new(m.GetIndex() + 1 + i), Term: new(le.Uint64(b)), Type: new(pb.EntryType(b[8]))}
		length := le.Uint32(b[9:])
		if total += uint64(length); total > maxFrameBytes || e.GetType() > pb.EntryConfChange {
			return fmt.Errorf("%w: an entry of type %d and %d bytes", errBadFrame, e.GetType(), length)
		}
		if e.Data, err = readData(r, int(length)); err != nil {
			return err
		}
		m.Entries = append(m.Entries, e)
	}
	return nil
}

func readData(r io.Reader, n int) ([]byte, error) {
	if n == 0 {
		return nil, nil
	}
	if n > trustedBytes {
		var grown bytes.Buffer
		_, err := io.CopyN(&grown, r, int64(n))
		return grown.Bytes(), err
	}
	data := make([]byte, n)
	_, err := io.ReadFull(r, data)
	return data, err
}
