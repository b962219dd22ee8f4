package mongoconn

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/wiremessage"
)

// serveWire answers commands on loopback until the test ends, and returns its address.
func serveWire(t *testing.T, answer func(command bson.Raw) bson.M) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				for answerOne(conn, answer) == nil {
				}
			}()
		}
	}()
	return listener.Addr().String()
}

func answerOne(conn net.Conn, answer func(command bson.Raw) bson.M) error {
	var header struct{ Length, ID, ResponseTo, Operation int32 }
	if err := binary.Read(conn, binary.LittleEndian, &header); err != nil {
		return err
	}
	body := make([]byte, int(header.Length)-binary.Size(header))
	if _, err := io.ReadFull(conn, body); err != nil {
		return err
	}
	operation, command, preamble := wiremessage.OpMsg, body[5:], make([]byte, 5) // flags and the kind of section
	if wiremessage.OpCode(header.Operation) != wiremessage.OpMsg {
		// The handshake has the older form: flags, a collection, two counts; and flags, a cursor, two counts.
		operation, command = wiremessage.OpReply, body[4+len("admin.$cmd\x00")+8:]
		preamble = binary.LittleEndian.AppendUint32(make([]byte, 16), 1)
	}
	document, err := bson.Marshal(answer(command))
	if err != nil {
		return err
	}
	reply := slices.Concat(preamble, document)
	_, err = conn.Write(append(wiremessage.AppendHeader(nil, int32(binary.Size(header)+len(reply)), 0, header.ID, operation), reply...))
	return err
}

func TestAnAWSKeySignsIn(t *testing.T) {
	proofs := make(chan bson.Raw, 8)
	address := serveWire(t, func(command bson.Raw) bson.M {
		_, payload, _ := command.Lookup("payload").BinaryOK()
		switch command.Index(0).Key() {
		case "saslStart":
			if command.Lookup("mechanism").StringValue() != "MONGODB-AWS" || command.Lookup("$db").StringValue() != "$external" {
				return bson.M{"ok": 0, "code": 334, "codeName": "MechanismUnavailable"}
			}
			_, nonce := bson.Raw(payload).Lookup("r").Binary()
			challenge, _ := bson.Marshal(bson.M{"s": slices.Concat(nonce, make([]byte, 32)), "h": "sts.eu-west-1.example.invalid"})
			return bson.M{"ok": 1, "conversationId": 1, "done": false, "payload": challenge}
		case "saslContinue":
			proofs <- payload
			return bson.M{"ok": 1, "conversationId": 1, "done": true, "payload": []byte{}}
		}
		return bson.M{"ok": 1, "ismaster": true, "maxWireVersion": 25}
	})
	// With keys in both places the driver never goes on to ask a metadata service.
	t.Setenv("AWS_ACCESS_KEY_ID", "AKIDENVIRONMENT")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "not-a-real-key")
	t.Setenv("AWS_SESSION_TOKEN", "from the environment")
	for properties, want := range map[string][2]string{
		`username: AKIDSETTINGS, password: "not/a+real key", aws_session_token: "a,b:c"`: {"AKIDSETTINGS", "a,b:c"},
		``: {"AKIDENVIRONMENT", "from the environment"},
	} {
		c, problems := parse(t, fmt.Sprintf(`uri: "mongodb://%s", auth_mechanism: aws, %s`, address, properties))
		client, err := c.Client()
		if err == nil {
			err = client.Ping(t.Context(), nil)
		}
		if err != nil || problems != nil {
			t.Fatal(err, problems)
		}
		proof := <-proofs
		signature, token := proof.Lookup("a").StringValue(), proof.Lookup("t").StringValue()
		if !strings.Contains(signature, "Credential="+want[0]+"/") || !strings.Contains(signature, "/eu-west-1/sts/") || token != want[1] {
			t.Errorf("got %s and the token %q, want %q", signature, token, want)
		}
		_ = client.Disconnect(t.Context())
	}
}
