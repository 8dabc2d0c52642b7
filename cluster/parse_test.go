package cluster

import (
	"bufio"
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/internal/crashfs"
)

var twoSeats = membership{Index: 7, Seats: []seat{{Member{"a", "a:1"}, 1, true}, {Member{"b", "b:1"}, 2, false}}}

func TestParsePeers(t *testing.T) {
	got, err := ParsePeers("a=[::1]:1, b-1.x=host.example:65535")
	if want := []Member{{"a", "[::1]:1"}, {"b-1.x", "host.example:65535"}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for list, want := range map[string]string{
		"": "NAME=HOST:PORT", "a=h:1,": "NAME=HOST:PORT", "=h:1": "node name", "a b=h:1": "node name",
		"a=h": "HOST:PORT", "a=:1": "HOST:PORT", "a=h:0": "HOST:PORT", "a=h:65536": "HOST:PORT", "a=h:x": "HOST:PORT",
		"a=h:1,a=h:2": "two nodes are named a", "a=h:1,b=h:1": "both have the address",
		strings.Repeat("a=h:1,", maxMembers) + "a=h:1": "at most 15",
	} {
		if _, err := ParsePeers(list); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParsePeers(%q) = %v, want an error with %q", list, err, want)
		}
	}
}

func FuzzParsePeers(f *testing.F) {
	f.Add("b=[::1]:2,a=host:1")
	f.Fuzz(func(t *testing.T, list string) {
		if peers, err := ParsePeers(list); err == nil {
			if again, err := ParsePeers(formatPeers(peers)); err != nil || formatPeers(again) != formatPeers(peers) {
				t.Errorf("%v came back as %v, %v", peers, again, err)
			}
		}
	})
}

func encodeFrame(f frame) []byte {
	var b bytes.Buffer
	w := bufio.NewWriter(&b)
	writeFrame(w, f)
	_ = w.Flush()
	return b.Bytes()
}

func decodeFrame(data []byte) (frame, error) {
	return readFrame(bufio.NewReader(bytes.NewReader(data)))
}

func sampleFrame(dataBytes int) frame {
	return frame{beacon{serving: 3, applied: 9, full: true}, &pb.Message{
		Type: pb.MsgApp.Enum(), Term: new(uint64(3)), LogTerm: new(uint64(2)), Index: new(uint64(10)), Commit: new(uint64(8)),
		Reject: new(true), RejectHint: new(uint64(5)), Context: []byte("why"),
		Entries: []*pb.Entry{
			{Index: new(uint64(11)), Term: new(uint64(2)), Type: pb.EntryConfChange.Enum()},
			{Index: new(uint64(12)), Term: new(uint64(3)), Type: pb.EntryNormal.Enum(), Data: bytes.Repeat([]byte{7}, dataBytes)},
		},
	}}
}

func TestFrames(t *testing.T) {
	for _, size := range []int{1, 5000, trustedBytes + 1} {
		want := sampleFrame(size)
		if got, err := decodeFrame(encodeFrame(want)); err != nil || got.beacon != want.beacon || !proto.Equal(got.message, want.message) {
			t.Errorf("a frame with %d bytes came back changed: %v", size, err)
		}
	}
	whole := encodeFrame(sampleFrame(9))
	for n := range whole {
		if _, err := decodeFrame(whole[:n]); err == nil {
			t.Errorf("read a frame from its first %d bytes", n)
		}
	}
}

func FuzzFrame(f *testing.F) {
	f.Add(encodeFrame(sampleFrame(9)))
	f.Add(encodeFrame(frame{}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := decodeFrame(data); err == nil {
			if again, err := decodeFrame(encodeFrame(got)); err != nil || again.beacon != got.beacon || !proto.Equal(again.message, got.message) {
				t.Errorf("%v came back as %v, %v", got, again, err)
			}
		}
	})
}

func FuzzHello(f *testing.F) {
	mine := hello{Version: protocolVersion, Member: Member{"a", "a:1"}, ID: 1, Cluster: "c", Members: twoSeats, Purpose: forControl}
	var seed bytes.Buffer
	if err := writeNote(&seed, &mine); err != nil {
		f.Fatal(err)
	}
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		var theirs hello
		if readHello(bytes.NewReader(data), &theirs) == nil && judge(&theirs, &mine) == nil &&
			theirs.Purpose == forControl && theirs.Cluster != mine.Cluster {
			t.Errorf("accepted a link from %+v", theirs)
		}
	})
}

func FuzzChange(f *testing.F) {
	_, seed, _ := pb.MarshalConfChange(change{twoSeats, twoSeats.without("b")}.encode())
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := decodeChange(&pb.Entry{Data: data}); err == nil && len(c.To.confState().Voters) == 0 {
			t.Errorf("accepted %+v", c)
		}
	})
}

func FuzzSlot(f *testing.F) {
	f.Add(encodeSlot(&state{Term: 3, Members: twoSeats}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if s := decodeSlot(data); s != nil && !bytes.Equal(encodeSlot(decodeSlot(encodeSlot(s))), encodeSlot(s)) {
			t.Errorf("%+v came back changed", s)
		}
	})
}

func TestLargestStateFitsSlot(t *testing.T) {
	s := state{Node: strings.Repeat("n", 63), Term: math.MaxUint64}
	for i := range uint64(maxMembers) {
		m := Member{fmt.Sprintf("%063d", i), fmt.Sprintf("[%0253d]:65535", i)}
		s.Members = s.Members.with(seat{m, 1<<63 + i, true})
	}
	if slot := encodeSlot(&s); decodeSlot(slot) == nil || len(slot) > slotBytes {
		t.Errorf("a state of %d bytes does not fit", len(slot))
	}
}

func TestVoteSurvivesPowerLossAndFullDisk(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	fs := crashfs.New()
	must(fs.MkdirAll("d"))
	must(createState(journal.Options{Dir: "d", FS: fs}, &state{Members: twoSeats}))
	fs.SetCapacity(0)
	var saved uint64
	for seed := range uint64(300) {
		f, err := openState(journal.Options{Dir: "d", FS: fs})
		must(err)
		if got := f.current.Load().Term; got < saved {
			t.Fatalf("seed %d: term %d after %d was saved", seed, got, saved)
		}
		fs.CrashAt(1 + int(seed%8))
		for f.update(func(s *state) { s.Term, s.Cluster = s.Term+1, strings.Repeat(fmt.Sprint(s.Term), 500) }) == nil {
			saved = f.current.Load().Term
		}
		fs = fs.Crash(seed)
	}
	if saved == 0 {
		t.Error("nothing was saved")
	}
}
