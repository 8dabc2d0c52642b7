package message

import (
	"bytes"
	"testing"
)

func TestBuilderEncodesInFieldOrder(t *testing.T) {
	want := Properties(nil).WithText(AppID, "app").WithTimestamp(7).WithOctet(Priority, 3).
		WithHeaders(Table(nil).Append("k", String("v"))).WithText(ContentType, "text")
	var b Builder
	b.SetText(ReplyTo, []byte("forgotten"))
	allocations := testing.AllocsPerRun(10, func() {
		b.Reset()
		b.SetText(AppID, []byte("app"))
		b.SetTimestamp(7)
		b.AddHeader([]byte("k"), []byte("v"))
		b.SetOctet(Priority, 3)
		b.SetText(ContentType, []byte("text"))
		if got := b.Properties(); !bytes.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
