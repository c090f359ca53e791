package nodeclient

import (
	"bytes"
	"encoding/binary"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// bulk names the fields of a protobuf message that are left out: with nil the whole field, or else some within it.
type bulk map[protowire.Number]bulk

// The numbers of the fields, from Kubernetes' generated.proto files. They never change.
const (
	envelopeType, envelopeObject = 1, 2
	listItems                    = 2
	nodeMetadata, nodeStatus     = 1, 3
	metadataManagedFields        = 17
	statusImages                 = 8
)

var nodeBulk = bulk{nodeMetadata: {metadataManagedFields: nil}, nodeStatus: {statusImages: nil}}

// kinds has how each encoded kind begins, and its bulk.
var kinds = []struct {
	header []byte
	bulk   bulk
}{
	{header("Node"), bulk{envelopeObject: nodeBulk}},
	{header("NodeList"), bulk{envelopeObject: {listItems: nodeBulk}}},
}

// header is Kubernetes' magic number, and then the envelope's API version and kind.
func header(kind string) []byte {
	typeMeta := appendField(appendField(nil, 1, []byte("v1")), 2, []byte(kind))
	return appendField([]byte("k8s\x00"), envelopeType, typeMeta)
}

// withoutBulk returns any other kind as it is, and also what is malformed, for the decoder to refuse.
func withoutBulk(data []byte) []byte {
	for _, kind := range kinds {
		if body, found := bytes.CutPrefix(data, kind.header); found {
			if lean, ok := kind.bulk.appendRest(append(make([]byte, 0, len(data)/3), kind.header...), body); ok {
				return lean
			}
		}
	}
	return data
}

// appendRest appends all of a message but its bulk, and says whether the message is well-formed.
func (b bulk) appendRest(out, message []byte) ([]byte, bool) {
	for len(message) > 0 {
		number, wireType, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, false
		}
		switch within, isBulk := b[number]; {
		case !isBulk || wireType != protowire.BytesType:
			out = append(out, message[:size]...)
		case within != nil:
			_, _, tagSize := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tagSize:])
			out = append(out, message[:tagSize]...)
			start, ok := len(out), false
			if out, ok = within.appendRest(out, value); !ok {
				return nil, false
			}
			var length [binary.MaxVarintLen64]byte
			out = slices.Insert(out, start, protowire.AppendVarint(length[:0], uint64(len(out)-start))...)
		}
		message = message[size:]
	}
	return out, true
}

func appendField(out []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(out, number, protowire.BytesType), value)
}
