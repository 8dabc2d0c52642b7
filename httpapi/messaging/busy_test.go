package messaging_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/auth"
)

// A 401 would tell a client that a password is wrong which nobody has looked at.
func TestAPasswordThatWasNotCheckedGets429(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		// The hash gets slower until passwords come faster than they can be checked.
		var other atomic.Pointer[response]
		hash := auth.Decoy()
		for hash.Iterations = 2000; other.Load() == nil && hash.Iterations < 1_000_000; hash.Iterations *= 4 {
			check(t, r.broker.DefineUser(core.UserSpec{Name: "ann", Hash: hash}))
			var clients sync.WaitGroup
			for i := range 64 {
				clients.Go(func() {
					if got := r.as("ann", fmt.Sprint(i)).do("GET /queues/q", ""); !strings.Contains(got.body, "wrong user name or password") {
						other.Store(&got)
					}
				})
			}
			clients.Wait()
		}
		got := other.Load()
		if got == nil {
			t.Fatal("every password was checked")
		}
		got.refused(429, "waiting to be checked")
		equal(t, "Retry-After", got.header.Get("Retry-After"), "1")
		equal(t, "challenges", got.header.Values("WWW-Authenticate"), nil)
	})
}
