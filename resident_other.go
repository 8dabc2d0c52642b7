//go:build !linux

package warren

import "runtime/metrics"

// residentBytes is all that the runtime has mapped and not given back, touched or not.
func residentBytes() int64 {
	memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(memory)
	return int64(memory[0].Value.Uint64() - memory[1].Value.Uint64())
}
