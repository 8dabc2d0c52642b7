package quicamqp

import (
	"github.com/quic-go/quic-go/qlog"
	"github.com/quic-go/quic-go/qlogwriter"
)

// trace tells an account what arrives, which quic-go reports in no other way.
type trace struct{ *account }

func (t trace) AddProducer() qlogwriter.Recorder { return t }
func (t trace) Close() error                     { return nil }

func (t trace) RecordEvent(event qlogwriter.Event) {
	switch e := event.(type) {
	case qlog.PacketReceived:
		t.update(func() {
			for _, f := range e.Frames {
				t.receivedLocked(f)
			}
		})
	case qlog.PacketSent:
		for _, f := range e.Frames {
			t.sent(f)
		}
	}
}

func (t trace) receivedLocked(frame qlog.Frame) {
	switch f := frame.Frame.(type) {
	case *qlog.StreamFrame:
		t.arrivedLocked(f.StreamID, f.Offset, f.Length)
	case *qlog.ResetStreamFrame: // these open a stream too
		t.backlogLocked(f.StreamID)
	case *qlog.StopSendingFrame:
		t.backlogLocked(f.StreamID)
	case *qlog.MaxStreamDataFrame:
		t.backlogLocked(f.StreamID)
	case *qlog.StreamDataBlockedFrame:
		t.backlogLocked(f.StreamID)
	}
}

func (t trace) sent(frame qlog.Frame) {
	switch f := frame.Frame.(type) {
	case *qlog.StreamFrame:
		if f.Fin {
			t.answer(f.StreamID)
		}
	case *qlog.ResetStreamFrame:
		t.answer(f.StreamID)
	case *qlog.MaxStreamsFrame:
		// The types of streams are not exported, but an id shows which it has.
		if bidirectional := f.MaxStreamNum.StreamID(f.Type, 1)%4 < 2; bidirectional {
			t.update(func() { t.allowLocked(int64(f.MaxStreamNum)) })
		}
	}
}
