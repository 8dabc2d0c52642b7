package scratch

import (
	"bytes"
	"errors"
	"log/slog"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/internal/crashfs"
)

type fixture struct {
	*Log
	disk     *crashfs.FS
	buffered int64
	messages map[journal.BodyID][]byte
}

func open(t *testing.T, disk *crashfs.FS) *fixture {
	t.Helper()
	f := &fixture{disk: disk, messages: map[journal.BodyID][]byte{}}
	var err error
	if f.Log, err = Open(disk, "scratch", func(n int64) { f.buffered += n }, slog.New(slog.DiscardHandler)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	return f
}

func (f *fixture) fill() {
	random := rand.NewChaCha8([32]byte{})
	for i := range 3000 {
		data := make([]byte, i)
		if i%1000 == 999 {
			data = make([]byte, extentBytes+i)
		}
		_, _ = random.Read(data)
		f.messages[f.Append(data)] = data
		f.Flush()
	}
}

func (f *fixture) check(t *testing.T) {
	t.Helper()
	r := f.NewReader()
	for id, want := range f.messages {
		if got, err := r.Read(id); err != nil || !bytes.Equal(got, want) || !Holds(id) {
			t.Fatalf("message %x: %d bytes (%v), want %d", id, len(got), err, len(want))
		}
	}
}

func TestMessagesComeBackAndFilesGo(t *testing.T) {
	f := open(t, crashfs.New())
	f.fill()
	f.check(t)
	if f.buffered != 0 || f.disk.Used() == 0 {
		t.Errorf("%d bytes in memory and %d on disk", f.buffered, f.disk.Used())
	}
	for id := range f.messages {
		f.Release(id)
	}
	if f.Flush(); f.disk.Used() != 0 {
		t.Errorf("%d bytes left on disk", f.disk.Used())
	}
}

func TestFullDiskLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, crashfs.New())
		f.disk.SetCapacity(1000)
		f.fill()
		f.check(t)
		if f.buffered == 0 {
			t.Error("unwritten extents are not counted as memory")
		}
		f.disk.SetCapacity(1 << 30)
		time.Sleep(retryWait)
		synctest.Wait()
		if f.check(t); f.buffered != 0 {
			t.Errorf("%d bytes still in memory", f.buffered)
		}
	})
}

func TestDamageIsReported(t *testing.T) {
	f := open(t, crashfs.New())
	id := f.Append(make([]byte, extentBytes))
	f.Flush()
	if err := f.disk.FlipBit(f.path(1), 100, 0); err != nil {
		t.Fatal(err)
	}
	if _, err := f.NewReader().Read(id); !errors.Is(err, journal.ErrDamaged) {
		t.Errorf("Read = %v, want damage", err)
	}
}

func TestStartWipes(t *testing.T) {
	f := open(t, crashfs.New())
	f.fill()
	if after := open(t, f.disk.Kill()); after.disk.Used() != 0 {
		t.Errorf("%d bytes survived", after.disk.Used())
	}
}
