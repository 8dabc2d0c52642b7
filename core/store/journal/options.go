package journal

import (
	"cmp"
	"errors"
	"log/slog"

	"github.com/warrenmq/warren/core/store/vfs"
)

var (
	// ErrCorrupt says that start-up met damage to synced data.
	ErrCorrupt = errors.New("the data directory is damaged")
	// ErrDamaged says that a body fails its checksum or cannot be found in its file.
	ErrDamaged = errors.New("the body is damaged")
	// ErrGone says that the log does not hold a body or an entry, or no longer.
	ErrGone = errors.New("it is not in the log")
	// ErrClosed says that the log was closed.
	ErrClosed = errors.New("the log is closed")
	// ErrDeposed says that a Leader's term is over.
	ErrDeposed = errors.New("this node is no longer the leader")
)

// Mark is the index of a batch. Zero is always committed.
type Mark uint64

// BodyID names a body. Ids start at 1, ascend in append order, stay below 1<<62
// and are never reused once committed.
type BodyID uint64

// Machine is the committed state, which the log's records build.
//
// A body stays in the log while the Machine refers to it, from the group that
// appended it on. Once the Machine has let go of a body no record may name it.
type Machine interface {
	// Apply takes the records of one committed batch or of a checkpoint. It must
	// not retain the slice. An error stops start-up, or fails a running log.
	Apply(records []byte) error
	// Checkpoint returns records that rebuild the state in an empty Machine. It
	// never overlaps Apply, and the log keeps the slice.
	Checkpoint() []byte
	// Bodies calls live for each body that a checkpoint refers to, in any order
	// and perhaps repeatedly. It runs beside Apply, so it must not use the state.
	Bodies(checkpoint []byte, live func(BodyID)) error
}

// Options configure a log. Only Dir is required.
type Options struct {
	Dir    string
	FS     vfs.FS       // nil is the real file system
	Logger *slog.Logger // nil discards

	// MinFreeBytes is how much free disk there must be for Full to be false.
	MinFreeBytes int64
	// SegmentBytes is the size of a segment under load: 16 MiB by default.
	SegmentBytes int64
	// CheckpointBytes is how much is logged between checkpoints of a small
	// state: 64 MiB by default.
	CheckpointBytes int64
	// BatchBytes is where batches are cut: 512 KiB by default.
	BatchBytes int64
	// KeepBytes bounds what Replica.Keep spares: 256 MiB by default.
	KeepBytes int64
}

func (o Options) withDefaults() (Options, error) {
	switch {
	case o.Dir == "":
		return o, errors.New("no data directory is set")
	case min(o.MinFreeBytes, o.SegmentBytes, o.CheckpointBytes, o.BatchBytes, o.KeepBytes) < 0:
		return o, errors.New("the log's sizes must not be negative")
	case o.BatchBytes > 1<<30:
		return o, errors.New("the log's batch size must not exceed 1 GiB")
	}
	if o.FS == nil {
		o.FS = vfs.OS
	}
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.SegmentBytes = cmp.Or(o.SegmentBytes, 16<<20)
	o.CheckpointBytes = cmp.Or(o.CheckpointBytes, 64<<20)
	o.BatchBytes = cmp.Or(o.BatchBytes, 512<<10)
	o.KeepBytes = cmp.Or(o.KeepBytes, 256<<20)
	return o, nil
}

// smallSegmentBytes is the size of a segment when there is little load.
func (o *Options) smallSegmentBytes() int64 { return min(o.SegmentBytes, 1<<20) }
