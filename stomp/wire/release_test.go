package wire_test

import (
	"runtime"
	"testing"
	"weak"

	"github.com/warrenmq/warren/stomp/wire"
)

func TestAParserThatWaitsKeepsNoBuffer(t *testing.T) {
	var p wire.Parser
	buf := append(make([]byte, 0, 64<<10), "SEND\ndestination:a\n\nbody\x00"...)
	held := weak.Make(&buf[0])
	if f, _, err := p.Parse(buf); f == nil || err != nil {
		t.Fatalf("got %v, %v", f, err)
	}
	if f, _, err := p.Parse(nil); f != nil || err != nil {
		t.Fatalf("got %v, %v", f, err)
	}
	if runtime.GC(); held.Value() != nil {
		t.Error("the buffer of the last frame is still held")
	}
	runtime.KeepAlive(&p)
}
