package bench

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// ticker is a timerfd. Go's own timers round up to a millisecond on an idle Linux process, and
// spinning would take a core from the broker.
type ticker struct {
	timer       *os.File
	expirations [8]byte
}

func (p *pace) startTicker() error {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return fmt.Errorf("create a timer: %w", err)
	}
	p.timer = os.NewFile(uintptr(fd), "timerfd")
	every := unix.NsecToTimespec(p.interval.Nanoseconds())
	p.start = time.Now() // before the timer starts, so that no tick comes early
	if err := unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Interval: every, Value: every}, nil); err != nil {
		p.stop()
		return fmt.Errorf("start a timer: %w", err)
	}
	return nil
}

// sleep returns at the next multiple of the interval.
func (p *pace) sleep() error {
	_, err := p.timer.Read(p.expirations[:])
	return err
}

func (p *pace) stop() { _ = p.timer.Close() }

func syncData(f *os.File) error { return unix.Fdatasync(int(f.Fd())) }
