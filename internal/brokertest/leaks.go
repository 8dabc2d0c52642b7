package brokertest

import (
	"testing"

	"go.uber.org/goleak"
)

// RunWithoutLeaks is a TestMain that fails if goroutines outlive the tests.
func RunWithoutLeaks(m *testing.M) {
	// These end by themselves, but may sleep for longer than goleak waits.
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("net/http.(*conn).closeWriteAndWait"),
		goleak.IgnoreAnyFunction("github.com/dlclark/regexp2/v2.runClock"))
}
