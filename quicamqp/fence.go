package quicamqp

import (
	"encoding/binary"
	"io"

	"github.com/warrenmq/warren/amqp/wire"
)

// A fence is a frame on channel 0 whose payload is a count of 64 bits.
const (
	frameFence wire.FrameType = 0xfe
	fenceSize                 = wire.FrameOverhead + 8
)

func appendFence(buf []byte, frames uint64) []byte {
	return append(binary.BigEndian.AppendUint64(wire.AppendFrameStart(buf, frameFence, 0, 8), frames), wire.FrameEnd)
}

func needsFence(id wire.MethodID) bool {
	return id == wire.ConnectionCloseID || id == wire.ConnectionCloseOkID
}

// controlReader checks the control stream and takes its fences out. It holds only
// the start of a frame, and can go on after a deadline.
type controlReader struct {
	read  func([]byte) (int, error)
	await func(frames uint64) error

	start   [fenceSize]byte
	have    int    // bytes of start
	checked []byte // of start, still to be passed on
	left    int64  // of the frame, to be passed on after those
	begun   bool
	fenced  bool // the last frame was a fence
}

func (r *controlReader) Read(p []byte) (n int, err error) {
	for err == nil && len(r.checked) == 0 && r.left == 0 {
		err = r.next()
	}
	switch {
	case err != nil:
	case len(r.checked) > 0:
		n = copy(p, r.checked)
		r.checked = r.checked[n:]
	default:
		n, err = r.read(p[:min(int64(len(p)), r.left)])
		r.left -= int64(n)
	}
	if err == io.EOF && (!r.fenced || r.have > 0) {
		return n, violation("the control stream ended without a fence")
	}
	return n, err
}

func (r *controlReader) next() error {
	if err := r.fill(wire.FrameHeaderSize); err != nil {
		return err
	}
	size := wire.FrameSize(r.start[:])
	switch channel := channelOf(r.start[:]); {
	case !r.begun && r.start[0] == wire.ProtocolHeader[0]:
		size = int64(len(wire.ProtocolHeader))
	case channel != 0:
		return violation("a frame for channel %d came on the control stream", channel)
	case wire.FrameType(r.start[0]) == frameFence:
		return r.passFence(size)
	}
	if err := r.fill(int(min(size, methodStart))); err != nil {
		return err
	}
	if id := methodOf(r.start[:r.have]); needsFence(id) && !r.fenced {
		return violation("'%s' came without a fence", id)
	}
	r.checked, r.left = r.start[:r.have], size-int64(r.have)
	r.have, r.begun, r.fenced = 0, true, false
	return nil
}

func (r *controlReader) passFence(size int64) error {
	if size != fenceSize {
		return violation("a fence has %d bytes instead of %d", size, fenceSize)
	}
	if err := r.fill(fenceSize); err != nil {
		return err
	}
	if r.start[fenceSize-1] != wire.FrameEnd {
		return violation("a fence lacks its frame-end octet")
	}
	if err := r.await(binary.BigEndian.Uint64(r.start[wire.FrameHeaderSize:])); err != nil {
		return err
	}
	r.have, r.begun, r.fenced = 0, true, true
	return nil
}

func (r *controlReader) fill(size int) error {
	for r.have < size {
		n, err := r.read(r.start[r.have:size])
		if r.have += n; err != nil {
			return err
		}
	}
	return nil
}
