//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
)

// usage is what a broker holds at one moment.
type usage struct {
	memory, disk            int64 // anonymous memory, and the data directory, in bytes
	goroutines, descriptors int
	objects                 int     // on the heap, garbage included
	cpu                     float64 // seconds so far
}

// slack is how far above its baseline a broker at rest may be. The runtime keeps its
// threads and tables, and the log a segment or two.
var slack = usage{memory: 20 << 20, disk: 8 << 20, goroutines: 4, descriptors: 4}

func mib(bytes int64) float64 { return float64(bytes) / (1 << 20) }

func (u usage) String() string {
	return fmt.Sprintf("memory %.1f MiB, %d heap objects, %d goroutines, %d descriptors, disk %.1f MiB, CPU %.0f s",
		mib(u.memory), u.objects, u.goroutines, u.descriptors, mib(u.disk), u.cpu)
}

func (u usage) near(base usage) bool {
	return u.memory <= base.memory+slack.memory && u.disk <= base.disk+slack.disk &&
		u.goroutines <= base.goroutines+slack.goroutines && u.descriptors <= base.descriptors+slack.descriptors
}

func (b *broker) status() (procfs.ProcStatus, error) {
	process, err := procfs.NewProc(b.cmd.Process.Pid)
	if err != nil {
		return procfs.ProcStatus{}, err
	}
	return process.NewStatus()
}

func (b *broker) usage(ctx context.Context) (usage, error) {
	status, err1 := b.status()
	page, err2 := b.call(ctx, "GET /metrics", "")
	errs := []error{err1, err2}
	metric := func(name string) float64 {
		match := regexp.MustCompile(`(?m)^` + name + ` (.+)`).FindSubmatch(page)
		if match == nil {
			errs = append(errs, fmt.Errorf("there is no metric %s", name))
			return 0
		}
		value, err := strconv.ParseFloat(string(match[1]), 64)
		errs = append(errs, err)
		return value
	}
	u := usage{
		memory: int64(status.RssAnon), disk: sizeOf(b.dir), cpu: metric("process_cpu_seconds_total"),
		goroutines: int(metric("go_goroutines")), descriptors: int(metric("process_open_fds")), objects: int(metric("go_memstats_heap_objects")),
	}
	return u, errors.Join(errs...)
}

// sizeOf passes over files that are removed meanwhile.
func sizeOf(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil
	})
	return bytes
}

// awaitUsage waits until the broker is back near a baseline. It asks seldom, as the
// broker gives memory back only when it is left alone.
func (b *broker) awaitUsage(ctx context.Context, base usage) (u usage, err error) {
	err = await(ctx, 3*time.Second, func() (err error) {
		if u, err = b.usage(ctx); err == nil && !u.near(base) {
			err = fmt.Errorf("the broker stays at %v; its baseline is %v", u, base)
		}
		return err
	})
	return u, err
}
