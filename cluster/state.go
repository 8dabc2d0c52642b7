package cluster

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/core/store/vfs"
)

const (
	stateName       = journal.MemberFile
	slotBytes       = 16 << 10
	slotHeaderBytes = 8
)

// IsMember reports whether a data directory belongs to a cluster. A single node
// must not start on it.
func IsMember(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, stateName))
	return err == nil
}

// state is what a node must remember besides its log.
type state struct {
	Serial     uint64 // rises with each save
	Cluster    string
	Node       string
	ID         uint64
	Term, Vote uint64
	Members    membership
	// Inherited is the last index from before the cluster. Others get that part by snapshot.
	Inherited uint64
	// Held is an index that the log has reached for good. A shorter log has been tampered with.
	Held uint64
	// SetAside stands for the damaged files that the node knows of. Others are from a repair.
	SetAside uint32
}

// stateFile has two slots, each | CRC-32C 4 | length 4 | JSON |. They are
// overwritten in place, so that a node with a full disk can still vote. A save
// syncs one and then copies it to the other: neither a torn write nor a
// flipped bit takes a vote back.
type stateFile struct {
	current atomic.Pointer[state]

	turn chan struct{} // held during a save
	file vfs.File
	next int64 // the slot that is not known to be synced
	err  error
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func encodeSlot(s *state) []byte {
	text, _ := json.Marshal(s) // plain data
	slot := append(binary.LittleEndian.AppendUint32(make([]byte, 4), uint32(len(text))), text...)
	binary.LittleEndian.PutUint32(slot, crc32.Checksum(slot[4:], castagnoli))
	return slot
}

// decodeSlot returns nil unless the slot is intact.
func decodeSlot(slot []byte) *state {
	if len(slot) < slotHeaderBytes {
		return nil
	}
	end := slotHeaderBytes + uint64(binary.LittleEndian.Uint32(slot[4:]))
	if end > uint64(len(slot)) || binary.LittleEndian.Uint32(slot) != crc32.Checksum(slot[4:end], castagnoli) {
		return nil
	}
	s := new(state)
	if json.Unmarshal(slot[slotHeaderBytes:end], s) != nil || s.Members.check() != nil {
		return nil
	}
	return s
}

// createState makes the file, whole or not at all.
func createState(opts journal.Options, s *state) error {
	path := filepath.Join(opts.Dir, stateName)
	f, err := opts.FS.Create(path + ".new")
	if err != nil {
		return err
	}
	slots := make([]byte, 2*slotBytes)
	copy(slots, encodeSlot(s))
	copy(slots[slotBytes:], slots[:slotBytes])
	if _, err = f.WriteAt(slots, 0); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	return opts.FS.Rename(path+".new", path)
}

// openState returns nil if the directory belongs to no cluster.
func openState(opts journal.Options) (*stateFile, error) {
	path := filepath.Join(opts.Dir, stateName)
	file, err := opts.FS.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	f := &stateFile{file: file, turn: make(chan struct{}, 1)}
	if err = f.load(); err == nil {
		err = opts.FS.SyncDir(opts.Dir)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	return f, nil
}

func (f *stateFile) load() error {
	slots := make([]byte, 2*slotBytes)
	if _, err := f.file.ReadAt(slots, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	s := decodeSlot(slots[:slotBytes])
	if second := decodeSlot(slots[slotBytes:]); s == nil || second != nil && second.Serial > s.Serial {
		s, f.next = second, 1
	}
	if s == nil {
		return journal.ErrCorrupt
	}
	return f.write(s) // what was read may have been in the cache alone
}

func (f *stateFile) write(s *state) error {
	slot := encodeSlot(s)
	if _, err := f.file.WriteAt(slot, f.next*slotBytes); err != nil {
		return err
	}
	if err := f.file.Sync(); err != nil {
		return err
	}
	f.next = 1 - f.next
	f.current.Store(s)
	_, err := f.file.WriteAt(slot, f.next*slotBytes)
	return err
}

// update durably changes the state. After one failure it always fails.
func (f *stateFile) update(edit func(*state)) error {
	f.turn <- struct{}{}
	defer func() { <-f.turn }()
	if f.err == nil {
		s := *f.current.Load()
		s.Serial++
		edit(&s)
		if err := f.write(&s); err != nil {
			f.err = fmt.Errorf("save the term, vote and membership: %w", err)
		}
	}
	return f.err
}

// saveMembers keeps a committed membership, unless a later one is saved.
func (f *stateFile) saveMembers(m membership) error {
	if m.Index <= f.current.Load().Members.Index {
		return nil
	}
	return f.update(func(s *state) { s.Members = s.Members.newer(m) })
}
