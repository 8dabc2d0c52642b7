package warren

import "github.com/prometheus/procfs"

// residentBytes is 0 where /proc cannot be read.
func residentBytes() int64 {
	self, err := procfs.Self()
	if err != nil {
		return 0
	}
	stat, _ := self.Stat()
	return int64(stat.ResidentMemory())
}
