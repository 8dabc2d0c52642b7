package auth

import (
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
)

// occupy takes all of v's cores, so that no slow hash can start.
func occupy(v *Verifier) (free func()) {
	v.once.Do(v.init)
	v.cores = make(chan struct{}, 1)
	v.cores <- struct{}{}
	return func() { <-v.cores }
}

func TestOnlyTheRightPasswordIsRemembered(t *testing.T) {
	var v Verifier
	old, changed := quickHash("old"), quickHash("new")
	for range 2 {
		if !v.Verify(old, "old") || v.Verify(old, "new") || v.Verify(changed, "old") {
			t.Fatal("wrong verdict")
		}
	}
	if len(v.remembered) != 1 || len(v.lines) != 0 {
		t.Errorf("%d remembered and %d lines, want 1 and 0", len(v.remembered), len(v.lines))
	}
}

func TestMemoryIsBounded(t *testing.T) {
	var v Verifier
	v.once.Do(v.init)
	for i := range maxRemembered - 5 {
		v.remembered[fingerprint{byte(i), byte(i >> 8)}] = struct{}{}
	}
	for range 10 {
		v.Verify(quickHash("p"), "p")
	}
	if len(v.remembered) != maxRemembered {
		t.Errorf("%d remembered, want %d", len(v.remembered), maxRemembered)
	}
}

func TestFirstLoginsShareOneHash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var v Verifier
		h, free, results := quickHash("p"), occupy(&v), make(chan error)
		for range 10 * maxGuesses {
			go func() { results <- v.Check(h, "p") }()
		}
		synctest.Wait()
		if n := len(v.lines[string(h.Data)].guesses); n != 1 {
			t.Errorf("%d hashes wait, want 1", n)
		}
		free()
		for range 10 * maxGuesses {
			if err := <-results; err != nil {
				t.Error(err)
			}
		}
	})
}

func TestFloodOfWrongPasswords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var v Verifier
		h, other := quickHash("p"), quickHash("q")
		v.Verify(h, "p")
		free, wrong, bystander := occupy(&v), make(chan error, maxGuesses), make(chan error)
		for i := range maxGuesses {
			go func() { wrong <- v.Check(h, strconv.Itoa(i)) }()
		}
		go func() { bystander <- v.Check(other, "q") }()
		synctest.Wait()
		if len(wrong) != 0 {
			t.Error("a hash ran without a free core")
		}
		if err := v.Check(h, "p"); err != nil {
			t.Errorf("remembered login: %v", err)
		}
		if err := v.Check(h, "one too many"); !errors.Is(err, ErrBusy) {
			t.Errorf("past the limit: %v", err)
		}
		free()
		if err := <-bystander; err != nil {
			t.Errorf("another user's first login: %v", err)
		}
		for range maxGuesses {
			if err := <-wrong; !errors.Is(err, errWrongPassword) {
				t.Errorf("wrong password: %v", err)
			}
		}
	})
}

func BenchmarkHashPassword(b *testing.B) {
	for b.Loop() {
		HashPassword("secret")
	}
}

func BenchmarkRememberedLogin(b *testing.B) {
	var v Verifier
	h := quickHash("secret")
	for b.Loop() {
		v.Verify(h, "secret")
	}
}

func (v *Verifier) Verify(h Hash, password string) bool { return v.Check(h, password) == nil }
