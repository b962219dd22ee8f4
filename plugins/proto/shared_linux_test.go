package pb

import (
	"bytes"
	"errors"
	"os/exec"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/datastream-director/datastream/plugins/plugintest/seeded"
	"github.com/datastream-director/datastream/plugins/record"
)

// sharing returns director's codec, and what makes the plugin's.
func sharing(t *testing.T) (director codec, plugin func() codec) {
	cmd := new(exec.Cmd)
	ours, started := ShareMemory(cmd)
	if ours == nil {
		t.Fatal("there is no shared memory")
	}
	t.Cleanup(started)
	t.Cleanup(ours.Close)
	if cmd.ExtraFiles[0].Truncate(0) == nil {
		t.Error("a plugin can shrink the memory")
	}
	return codec{ours}, func() codec {
		descriptor, err := unix.Dup(int(cmd.ExtraFiles[0].Fd()))
		if err != nil {
			t.Fatal(err)
		}
		t.Setenv(SharedMemoryVariable, strconv.Itoa(descriptor))
		theirs := inheritedMemory()
		t.Cleanup(theirs.Close)
		return codec{theirs}
	}
}

func responseOf(seq uint64, size int) *ReadResponse {
	body := bytes.Repeat([]byte{byte(seq), byte(size), 7}, size/3)
	return &ReadResponse{Seq: seq, Batch: new(Packer).Pack([]record.Record{{Key: record.StringKey("k"), Body: body[:size/7]}, {}, {Body: body[size/7:]}})}
}

func send(t rapid.TB, c codec, message proto.Message) mem.BufferSlice {
	wire, err := c.Marshal(envelopeOf(t, message))
	if err != nil {
		t.Fatal(err)
	}
	return wire
}

func TestMessagesArriveWholeInAnyOrderAndWhenTheMemoryIsFull(t *testing.T) {
	director, attach := sharing(t)
	if isReference(send(t, director, responseOf(2, blockBytes).Batch)) {
		t.Fatal("a plugin that has not mapped the memory was sent a reference")
	}
	plugin, ways := attach(), map[bool]int{}
	seeded.Check(t, 20, func(t *rapid.T) {
		var sent []*ReadResponse
		var wires []mem.BufferSlice
		receive := func(i int) {
			got := new(ReadResponse)
			if err := director.Unmarshal(wires[i], got); err != nil || !proto.Equal(got, sent[i]) {
				t.Fatalf("message %d has changed: %v", sent[i].Seq, err)
			}
			sent, wires = append(sent[:i], sent[i+1:]...), append(wires[:i], wires[i+1:]...)
		}
		for seq := range uint64(12) {
			message := responseOf(seq+2, leastShared+rapid.IntRange(0, 40).Draw(t, "blocks")*blockBytes+rapid.IntRange(3, blockBytes).Draw(t, "rest"))
			sent, wires = append(sent, message), append(wires, send(t, plugin, message))
			if ways[isReference(wires[len(wires)-1])]++; rapid.IntRange(0, 3).Draw(t, "receive") == 3 {
				receive(rapid.IntRange(0, len(wires)-1).Draw(t, "which"))
			}
		}
		for len(wires) > 0 {
			receive(0)
		}
	})
	if ways[true] == 0 || ways[false] == 0 {
		t.Errorf("%d messages were shared and %d were not", ways[true], ways[false])
	}
}

func TestANewReadFreesWhatTheLastOneLeftAndThatIsRefused(t *testing.T) {
	director, attach := sharing(t)
	plugin := attach()
	const most = (blockCount - 1) * blockBytes
	abandoned, first := send(t, plugin, responseOf(5, most)), send(t, plugin, responseOf(1, most))
	if !isReference(abandoned) || !isReference(first) {
		t.Fatal("a message went through the socket")
	}
	if err := director.Unmarshal(abandoned, new(ReadResponse)); !errors.Is(err, errBadReference) {
		t.Errorf("a message that was overwritten met %v", err)
	}
	if err := director.Unmarshal(first, new(ReadResponse)); err != nil {
		t.Error(err)
	}
	late := send(t, plugin, responseOf(2, most))
	director.shared.Close()
	for _, c := range []codec{director, {}} {
		if err := c.Unmarshal(late, new(ReadResponse)); !errors.Is(err, errBadReference) {
			t.Errorf("with no memory a reference met %v", err)
		}
	}
}
