package journal

import (
	"slices"

	"github.com/warrenmq/warren/core/store/vfs"
)

// Exists reports whether a log has ever been opened in the directory.
func Exists(opts Options) bool {
	opts, err := opts.withDefaults()
	if err != nil {
		return false
	}
	files, _ := opts.FS.List(opts.Dir) // a directory that is not there has none
	return slices.ContainsFunc(files, func(e vfs.Entry) bool { return e.Name == formatName })
}
