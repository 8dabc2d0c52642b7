package auth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"sync"
)

const (
	maxRemembered = 16384
	// maxGuesses bounds the different passwords waiting on one hash, so that the
	// last of them is still answered within a login's time limit.
	maxGuesses = 32
)

var (
	errWrongPassword = errors.New("wrong password")
	// ErrBusy means that the password was not checked.
	ErrBusy = fmt.Errorf("%d other passwords are waiting to be checked for this user; try again", maxGuesses)
)

// Verifier checks passwords, paying for a slow hash once per correct password.
// The zero value is ready, and it is safe for concurrent use.
//
// Slow hashes run on all cores but one, and users take turns, so guesses at one
// user's password delay another's first login by one hash at most.
type Verifier struct {
	once   sync.Once
	secret [32]byte
	cores  chan struct{} // a token for each slow hash that is running

	mu         sync.Mutex
	remembered map[fingerprint]struct{}
	lines      map[string]*line // by Hash.Data
}

// fingerprint stands for a hash and a password, and is useless without the Verifier's secret.
type fingerprint [sha256.Size]byte

// line holds the passwords that wait to be checked against one hash.
type line struct {
	turn    chan struct{} // one token, held by the guess being checked
	guesses map[fingerprint]*guess
}

type guess struct {
	done chan struct{}
	err  error // set before done is closed
}

// Check returns nil if password matches h, comparing in constant time. Any error
// but ErrBusy means that it does not. An empty password never matches.
func (v *Verifier) Check(h Hash, password string) error {
	if password == "" || len(h.Data) == 0 || h.Validate() != nil {
		return errWrongPassword
	}
	if h.Algorithm != PBKDF2SHA256 {
		return verdict(h, password)
	}
	v.once.Do(v.init)
	id := v.fingerprint(h, password)

	v.mu.Lock()
	if _, ok := v.remembered[id]; ok {
		v.mu.Unlock()
		return nil
	}
	l := v.lineLocked(h)
	if g := l.guesses[id]; g != nil {
		v.mu.Unlock()
		<-g.done
		return g.err
	}
	if len(l.guesses) >= maxGuesses {
		v.mu.Unlock()
		return ErrBusy
	}
	g := &guess{done: make(chan struct{})}
	l.guesses[id] = g
	v.mu.Unlock()

	l.turn <- struct{}{}
	v.cores <- struct{}{}
	g.err = verdict(h, password)
	<-v.cores
	<-l.turn

	v.mu.Lock()
	defer v.mu.Unlock()
	if g.err == nil {
		v.rememberLocked(id)
	}
	if delete(l.guesses, id); len(l.guesses) == 0 {
		delete(v.lines, string(h.Data))
	}
	close(g.done)
	return g.err
}

func verdict(h Hash, password string) error {
	if !h.matches(password) {
		return errWrongPassword
	}
	return nil
}

func (v *Verifier) init() {
	rand.Read(v.secret[:])
	v.cores = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)-1))
	v.remembered = make(map[fingerprint]struct{})
	v.lines = make(map[string]*line)
}

// fingerprint covers the hash too, so a changed password is forgotten at once.
// All but the password have a fixed length, which keeps the input unambiguous.
func (v *Verifier) fingerprint(h Hash, password string) (id fingerprint) {
	mac := hmac.New(sha256.New, v.secret[:])
	mac.Write(binary.BigEndian.AppendUint64(nil, uint64(h.Iterations)))
	mac.Write(h.Data)
	mac.Write([]byte(password))
	mac.Sum(id[:0])
	return id
}

func (v *Verifier) lineLocked(h Hash) *line {
	l := v.lines[string(h.Data)]
	if l == nil {
		l = &line{turn: make(chan struct{}, 1), guesses: make(map[fingerprint]*guess)}
		v.lines[string(h.Data)] = l
	}
	return l
}

func (v *Verifier) rememberLocked(id fingerprint) {
	if len(v.remembered) >= maxRemembered {
		for victim := range v.remembered { // a map's order is random
			delete(v.remembered, victim)
			break
		}
	}
	v.remembered[id] = struct{}{}
}
