package brokertest

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/rabbitmq/amqp091-go"
)

// Patience bounds every wait. It only turns a hang into a failure.
const Patience = 30 * time.Second

// Check ends the test if there is an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal ends the test if got differs from want. Nil and empty are alike.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// Receive waits for a value.
func Receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value, ok := <-from:
		if !ok {
			t.Fatalf("closed while waiting for a %T", value)
		}
		return value
	case <-time.After(Patience):
		t.Fatalf("no %T within %v", value, Patience)
		return value
	}
}

// Eventually waits for a condition that the broker does not announce.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still not so after %v: %s", Patience, what)
		}
	}
}

// Refused checks that an error of amqp091-go has this reply code, and a text that contains text.
func Refused(t testing.TB, err error, code int, text string) {
	t.Helper()
	e, _ := errors.AsType[*amqp091.Error](err)
	if e == nil || e.Code != code || !strings.Contains(e.Reason, text) {
		t.Fatalf("got error %v, want %d with %q", err, code, text)
	}
}
