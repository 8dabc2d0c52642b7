//go:build unix

package main

import (
	"fmt"
	"os"
	"syscall"
)

// checkOwner keeps root from leaving private files that the broker's own user cannot open.
func checkOwner(dir string) error {
	info, err := os.Stat(dir)
	if err != nil || os.Geteuid() != 0 {
		return nil // whoever opens it reports what is wrong
	}
	if owner := info.Sys().(*syscall.Stat_t).Uid; owner != 0 {
		return fmt.Errorf("%s belongs to user %d, who could not read files made by root: run this as that user, with sudo -u '#%[2]d'", dir, owner)
	}
	return nil
}
