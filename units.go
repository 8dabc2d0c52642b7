package warren

import (
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"strings"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"

	"github.com/warrenmq/warren/core"
)

// Size is a number of bytes, written like 4096, 64KiB or 2GB.
type Size int64

func (s Size) String() string { return humanize.IBytes(uint64(s)) }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(strings.TrimSpace(string(text)))
	// A comma is a decimal point to some and a separator to others.
	if err != nil || n > math.MaxInt64 || strings.Contains(string(text), ",") {
		return fmt.Errorf("%q is not a size such as 4096, 64KiB or 1.5GB", text)
	}
	*s = Size(n)
	return nil
}

// MemorySize is a Size that can also be written as a share of the machine's or
// the container's memory, like 40%.
type MemorySize int64

const leastMemory = 16 << 20

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *MemorySize) UnmarshalText(text []byte) error {
	number, isShare := strings.CutSuffix(strings.TrimSpace(string(text)), "%")
	if !isShare {
		return (*Size)(m).UnmarshalText(text)
	}
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || !(percent > 0 && percent <= 100) {
		return fmt.Errorf("%q is not a share above 0%% and up to 100%%", text)
	}
	*m = memoryShare(percent)
	return nil
}

func memoryShare(percent float64) MemorySize {
	total, err := memlimit.FromSystem()
	if err != nil {
		return core.DefaultMemoryLimit
	}
	if container, err := memlimit.FromCgroup(); err == nil {
		total = min(total, container)
	}
	return max(leastMemory, MemorySize(float64(total)*percent/100))
}

// Network is a range of addresses, written like 10.0.0.0/8 or as one address.
type Network netip.Prefix

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *Network) UnmarshalText(text []byte) error {
	s := strings.TrimSpace(string(text))
	prefix, err := netip.ParsePrefix(s)
	if addr, addrErr := netip.ParseAddr(s); addrErr == nil {
		prefix, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
	}
	if err != nil {
		return fmt.Errorf("%q is not an address or a network such as 10.0.0.0/8", text)
	}
	*n = Network(prefix)
	return nil
}
