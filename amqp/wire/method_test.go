package wire

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/core/message"
)

// randomMethods returns a few of every method, with each field set at random.
func randomMethods(each int) (all []Method) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, id := range slices.Sorted(maps.Keys(methods)) {
		for range each {
			m := methods[id].new()
			for _, field := range reflect.ValueOf(m).Elem().Fields() {
				switch field.Kind() {
				case reflect.Bool:
					field.SetBool(rng.IntN(2) == 0)
				case reflect.String:
					field.SetString(strings.Repeat(string(rune('a'+rng.IntN(26))), []int{0, 3, 255}[rng.IntN(3)]))
				case reflect.Slice:
					field.SetBytes(message.Table(nil).Append("k", message.Int64(rng.Int64())))
				default:
					field.SetUint(rng.Uint64())
				}
			}
			all = append(all, m)
		}
	}
	return all
}

func argsOf(t testing.TB, m Method) []byte {
	t.Helper()
	f, _, err := ParseFrame(m.Append([]byte("before"), 7)[len("before"):], 1<<30)
	if err != nil {
		t.Fatal(err)
	}
	id, args, err := f.Method()
	if err != nil || id != m.ID() || f.Type != FrameMethod || f.Channel != 7 {
		t.Fatalf("%v was framed as %v: %v", m.ID(), f, err)
	}
	return args
}

func TestEveryMethodSurvivesARoundTrip(t *testing.T) {
	for _, m := range randomMethods(8) {
		args := argsOf(t, m)
		for n := range len(args) {
			if _, err := DecodeMethod(m.ID(), args[:n]); err == nil {
				t.Fatalf("%v: accepted %d of %d bytes", m.ID(), n, len(args))
			}
		}
		if _, err := DecodeMethod(m.ID(), append(args, 0)); err == nil {
			t.Errorf("%v: accepted a trailing byte", m.ID())
		}
		checkViews(t, m.ID(), args)
		got, err := DecodeMethod(m.ID(), args)
		clear(args) // the decoded method must not refer to the read buffer
		if err != nil || !reflect.DeepEqual(got, m) {
			t.Errorf("decoded %+v, %v; want %+v", got, err, m)
		}
	}
}

// checkViews holds the allocation-free functions to the behaviour of the structs.
func checkViews(t *testing.T, id MethodID, args []byte) {
	t.Helper()
	var got Method
	var frame []byte
	var err error
	switch id {
	case BasicPublishID:
		var m BasicPublish
		var route Route
		if route, m.Mandatory, m.Immediate, err = ParsePublish(args); err == nil {
			m.Exchange, m.RoutingKey = string(route.Exchange()), string(route.Key())
		}
		if got = &m; !m.Immediate {
			frame = AppendPublish(nil, 1, route, m.Mandatory)
		}
	case BasicDeliverID:
		var m BasicDeliver
		var route Route
		var consumer []byte
		if consumer, m.DeliveryTag, m.Redelivered, route, err = ParseDeliver(args); err == nil {
			m.ConsumerTag, m.Exchange, m.RoutingKey = string(consumer), string(route.Exchange()), string(route.Key())
		}
		got, frame = &m, AppendDeliver(nil, 1, m.ConsumerTag, m.DeliveryTag, m.Redelivered, route)
	case BasicAckID:
		var m BasicAck
		m.DeliveryTag, m.Multiple, err = ParseAck(args)
		got, frame = &m, AppendAck(nil, 1, m.DeliveryTag, m.Multiple)
	case BasicNackID:
		var m BasicNack
		m.DeliveryTag, m.Multiple, m.Requeue, err = ParseNack(args)
		got = &m
	case BasicRejectID:
		var m BasicReject
		m.DeliveryTag, m.Requeue, err = ParseReject(args)
		got = &m
	default:
		return
	}
	want, wantErr := DecodeMethod(id, args)
	switch {
	case (err == nil) != (wantErr == nil):
		t.Errorf("%v %q: error %v, but %v from the struct", id, args, err, wantErr)
	case err != nil:
	case !reflect.DeepEqual(got, want):
		t.Errorf("parsed %+v, want %+v", got, want)
	case frame != nil && !bytes.Equal(frame, want.Append(nil, 1)):
		t.Errorf("%+v was appended as %q", want, frame)
	}
}

func TestNames(t *testing.T) {
	_, unknown := DecodeMethod(99<<16|1, nil)
	for want, got := range map[string]string{
		"queue.declare":               QueueDeclareID.String(),
		"connection.update-secret-ok": ConnectionUpdateSecretOkID.String(),
		"basic.recover-async":         BasicRecoverAsyncID.String(),
		"NOT_FOUND - no queue 'q'":    Errorf(NotFound, "no queue '%s'", "q").Error(),
		"999":                         ReplyCode(999).String(),
		"NOT_IMPLEMENTED - unknown method 1 of class 99": unknown.Error(),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestLongReplyTextIsCutBetweenRunes(t *testing.T) {
	var got ChannelClose
	err := got.Decode(argsOf(t, &ChannelClose{NotFound, strings.Repeat("é", 300), QueueDeclareID}))
	if want := (ChannelClose{NotFound, strings.Repeat("é", 127), QueueDeclareID}); err != nil || got != want {
		t.Errorf("decoded %+v, %v", got, err)
	}
}

// relay does a broker's share of encoding for a publish and an ack.
func relay(in, out []byte) []byte {
	var frames [4]Frame
	for i := range frames {
		var n int
		frames[i], n, _ = ParseFrame(in, MinFrameMax)
		in = in[n:]
	}
	_, args, _ := frames[0].Method()
	route, _, _, _ := ParsePublish(args)
	_, props, _ := ParseHeader(frames[1].Payload)
	_, args, _ = frames[3].Method()
	tag, _, _ := ParseAck(args)
	out = AppendDeliver(out, 1, "ctag", tag, false, route)
	return AppendContent(out, 1, props, frames[2].Payload, MinFrameMax)
}

func publishAndAck() []byte {
	buf := BasicPublish{RoutingKey: "queue"}.Append(nil, 1)
	return AppendAck(AppendContent(buf, 1, nil, make([]byte, 16), MinFrameMax), 1, 9, false)
}

func TestHotPathDoesNotAllocate(t *testing.T) {
	in, out := publishAndAck(), make([]byte, 0, 1024)
	allocs := testing.AllocsPerRun(100, func() {
		out = relay(in, out[:0])
		f, _, _ := ParseFrame(out, MinFrameMax)
		_, args, _ := f.Method()
		if _, tag, _, _, err := ParseDeliver(args); err != nil || tag != 9 {
			t.Fatal(tag, err)
		}
		out = BasicNack{DeliveryTag: 1, Multiple: true}.Append(AppendAck(out, 1, 1, true), 1)
	})
	if allocs != 0 {
		t.Errorf("%v allocations, want 0", allocs)
	}
}

func BenchmarkRelay(b *testing.B) {
	in, out := publishAndAck(), make([]byte, 0, 1024)
	for b.Loop() {
		out = relay(in, out[:0])
	}
}

func FuzzMethod(f *testing.F) {
	for _, m := range randomMethods(1) {
		f.Add(uint32(m.ID()), argsOf(f, m))
	}
	f.Fuzz(func(t *testing.T, id uint32, args []byte) {
		checkViews(t, MethodID(id), args)
		m, err := DecodeMethod(MethodID(id), args)
		if err != nil {
			return
		}
		if again, err := DecodeMethod(m.ID(), argsOf(t, m)); err != nil || !reflect.DeepEqual(again, m) {
			t.Errorf("%+v came back as %+v, %v", m, again, err)
		}
	})
}

func TestAppendDeliveryEqualsItsParts(t *testing.T) {
	props := message.Properties(nil).WithText(message.MessageID, "id")
	for _, m := range []message.Message{message.New("", "", nil, nil), message.New("x", "key", props, []byte("body"))} {
		want := AppendContent(AppendDeliver([]byte("before"), 300, "tag", 1<<40, true, m.Route()), 300, m.Properties(), m.Body(), MinFrameMax)
		if got := AppendDelivery([]byte("before"), 300, "tag", 1<<40, true, m); !bytes.Equal(got, want) {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}
