package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"time"
)

// Disk is what a disk does with no broker in the way, over a file that was written before.
type Disk struct {
	Dir            string  `json:"dir"`
	MBPerSecond    float64 `json:"synced_mb_per_second"`   // in sequential writes of 512 KiB, each synced
	SyncsPerSecond float64 `json:"small_syncs_per_second"` // of 1 KiB each
}

const (
	diskFileBytes  = 32 << 20
	diskLargeBytes = 512 << 10
	diskSmallBytes = 1 << 10
)

func measureDisk(ctx context.Context, dir string, d time.Duration) (_ *Disk, err error) {
	f, err := os.CreateTemp(dir, "warren-bench-*")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, f.Close(), os.Remove(f.Name())) }()
	block := make([]byte, diskLargeBytes)
	_, _ = rand.Read(block) // never fails; zeros would flatter a disk that compresses
	for range diskFileBytes / diskLargeBytes {
		if _, err := f.Write(block); err != nil {
			return nil, err
		}
	}
	if err := f.Sync(); err != nil {
		return nil, err
	}
	large, err := syncRate(ctx, f, block, d)
	if err != nil {
		return nil, err
	}
	small, err := syncRate(ctx, f, block[:diskSmallBytes], d)
	if err != nil {
		return nil, err
	}
	return &Disk{dir, large * diskLargeBytes / 1e6, small}, nil
}

// syncRate returns how many times a second block can be written and synced, going round the file.
func syncRate(ctx context.Context, f *os.File, block []byte, d time.Duration) (float64, error) {
	start := time.Now()
	for n := int64(0); ctx.Err() == nil; n++ {
		if elapsed := time.Since(start); n > 0 && elapsed >= d {
			return float64(n) / elapsed.Seconds(), nil
		}
		if _, err := f.WriteAt(block, n*int64(len(block))%diskFileBytes); err != nil {
			return 0, err
		}
		if err := syncData(f); err != nil {
			return 0, err
		}
	}
	return 0, context.Cause(ctx)
}
