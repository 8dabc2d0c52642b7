package message

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestArenaBuildsTheSameMessages(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var arena Arena
	var got, want []Message
	for i := range 2000 {
		route := AppendRoute(nil, "", string(rune('a'+random.IntN(20)/19)))
		body := bytes.Repeat([]byte{byte(i)}, random.IntN(2*maxArenaShare))
		got = append(got, arena.Build(route, nil, body, random.IntN(4000)))
		want = append(want, Build(route, nil, body))
	}
	for i := range got {
		if !bytes.Equal(got[i], want[i]) || len(got[i]) <= maxArenaShare && cap(got[i]) != len(got[i]) {
			t.Fatalf("message %d is %q with capacity %d, want %q", i, got[i], cap(got[i]), want[i])
		}
	}
}
