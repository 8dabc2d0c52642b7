//go:build !linux

package bench

import (
	"os"
	"time"
)

type ticker struct{}

func (p *pace) startTicker() error {
	p.start = time.Now()
	return nil
}

// sleep returns at the next multiple of the interval.
func (p *pace) sleep() error {
	time.Sleep(p.interval - time.Since(p.start)%p.interval)
	return nil
}

func (p *pace) stop() {}

func syncData(f *os.File) error { return f.Sync() }
