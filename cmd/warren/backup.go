package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/client"
)

type backupCmd struct {
	File   string `arg:"" help:"Where to write the archive, or - for standard output."`
	Remote remote `embed:"" group:"Broker"`
}

func (c *backupCmd) Run() error {
	broker, err := c.Remote.client()
	if err != nil {
		return err
	}
	ctx, stop := interruptible()
	defer stop()
	download := func(w io.Writer) error { return downloadBackup(ctx, broker, w) }
	if c.File == "-" {
		if term.IsTerminal(int(os.Stdout.Fd())) {
			return errors.New("the archive is binary: redirect standard output, or name a file")
		}
		return download(os.Stdout)
	}
	size, err := replaceWhenWhole(c.File, download)
	if err == nil {
		_, err = fmt.Printf("wrote %s to %s\n", humanize.IBytes(uint64(size)), c.File)
	}
	return err
}

// downloadBackup checks the archive as it passes, since a proxy can make one that was cut short look complete.
func downloadBackup(ctx context.Context, broker *client.Client, w io.Writer) error {
	archive, toCheck := io.Pipe()
	checked := make(chan error)
	go func() {
		err := warren.CheckBackup(archive)
		archive.CloseWithError(err) // which ends the download with it
		checked <- err
	}()
	err := broker.Download(ctx, client.Path("warren", "backup"), io.MultiWriter(toCheck, w))
	toCheck.CloseWithError(err)
	return cmp.Or(err, <-checked)
}

// replaceWhenWhole makes a private file, and leaves what was at path alone until that is synced.
func replaceWhenWhole(path string, write func(io.Writer) error) (size int64, err error) {
	// A rename would replace a device or a link, such as /dev/stdout, and not write through it.
	if info, err := os.Lstat(path); path == "" || err == nil && !info.Mode().IsRegular() {
		return 0, fmt.Errorf("%q is not a regular file: name one, or - for standard output", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".warren-*.part")
	if err != nil {
		return 0, fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	if err = write(file); err == nil {
		size, err = file.Seek(0, io.SeekCurrent)
	}
	if err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return 0, errors.Join(err, os.Remove(file.Name()))
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = dir.Sync(), dir.Close() // Windows cannot sync a directory
	}
	return size, nil
}
