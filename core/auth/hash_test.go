package auth

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

// quickHash is a PBKDF2 hash that takes no time.
func quickHash(password string) Hash {
	return Hash{Algorithm: PBKDF2SHA256, Iterations: 2}.of(password)
}

func TestHashesMadeElsewhere(t *testing.T) {
	for _, text := range []string{
		// From Python's hashlib.
		`{"algorithm":"rabbit_password_hashing_sha256","data":"DziEh2o4OFX1ooJfYUfOHwMCibSa1y3/fjK0i6PUccckWz9J"}`,
		`{"algorithm":"rabbit_password_hashing_sha512","data":"iKHbxMIpaBeW1NSd4V6CqYJuHDa6w59wnNDd2Am93bNIZQT9FMq3mBXNcZCBJTGYenmNEWBELJNpmK+CdL65m6whjws="}`,
		`{"algorithm":"pbkdf2_sha256","data":"QWpFMYfdSM1NthJ3gskNEi0Bk5K59KP5jtnAMf7dn6Jy9yWSImQbJSuiGUTfbwzy","iterations":1000}`,
	} {
		var h Hash
		if err := json.Unmarshal([]byte(text), &h); err != nil {
			t.Fatal(err)
		}
		var v Verifier
		if !v.Verify(h, "pässword") || v.Verify(h, "password") {
			t.Errorf("%s must accept its own password only", h.Algorithm)
		}
		if again, _ := json.Marshal(h); string(again) != text {
			t.Errorf("encoded as %s, want %s", again, text)
		}
	}
}

func TestNewHashes(t *testing.T) {
	var v Verifier
	if h := HashPassword("secret"); h.Iterations != 600_000 || !v.Verify(h, "secret") {
		t.Errorf("HashPassword gave %+v", h)
	}
	a, b := HashPublicPassword("guest"), HashPublicPassword("guest")
	if a.Algorithm != RabbitSHA256 || !v.Verify(a, "guest") || bytes.Equal(a.Data, b.Data) {
		t.Errorf("HashPublicPassword gave %+v and %+v", a, b)
	}
}

func TestNoLoginWithoutAPassword(t *testing.T) {
	ofEmpty := Hash{Algorithm: RabbitSHA256}
	ofEmpty.Data = append([]byte("salt"), ofEmpty.digest([]byte("salt"), "")...)
	var v Verifier
	for i, h := range []Hash{{}, {Algorithm: RabbitSHA256}, HashPassword(""), HashPublicPassword(""), ofEmpty} {
		if h.Validate() != nil || v.Verify(h, "") || v.Verify(h, "x") {
			t.Errorf("hash %d must be valid and allow no login", i)
		}
	}
}

func TestInvalidHashes(t *testing.T) {
	for want, h := range map[string]Hash{
		"unknown hashing algorithm": {Algorithm: "rabbit_password_hashing_md5", Data: make([]byte, 20)},
		"36 bytes, not 3":           {Algorithm: RabbitSHA256, Data: make([]byte, 3)},
		"iterations, not 0":         {Algorithm: PBKDF2SHA256, Data: make([]byte, 48)},
		"not 2000000000":            {Algorithm: PBKDF2SHA256, Data: make([]byte, 48), Iterations: 2e9},
	} {
		if err := h.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Validate = %v, want %q", err, want)
		}
		if new(Verifier).Verify(h, "x") {
			t.Errorf("%+v allowed a login", h)
		}
	}
}
