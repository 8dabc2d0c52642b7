package vfs

import (
	"io/fs"

	"golang.org/x/sys/windows"
)

var otherNoSpace = []error{windows.ERROR_DISK_FULL, windows.ERROR_HANDLE_DISK_FULL}

// syncDir does nothing, as Windows has no call that syncs a directory.
func syncDir(string) error { return nil }

func free(dir string) (int64, error) {
	var available uint64
	name, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &available, nil, nil)
	}
	if err != nil {
		return 0, &fs.PathError{Op: "GetDiskFreeSpaceEx", Path: dir, Err: err}
	}
	return int64(available), nil
}
