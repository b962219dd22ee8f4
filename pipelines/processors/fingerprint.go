package processors

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/binary"
	"hash"
	"math"
	"slices"
	"strings"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
	"github.com/datastream-director/datastream/plugins/settings"
)

type fingerprintSettings struct {
	Fields        []string        `json:"fields" required:"true" min:"1" doc:"The fields to hash. Their order, and that of an object's members, makes no difference."`
	TargetField   string          `json:"target_field" default:"fingerprint" doc:"Where the hash goes, in base64."`
	Method        string          `json:"method" default:"SHA-1" enum:"MD5,SHA-1,SHA-256,SHA-512" doc:"The hash function."`
	Salt          settings.Secret `json:"salt" doc:"Text that is hashed before the values."`
	IgnoreMissing bool            `json:"ignore_missing" doc:"Pass over fields that are missing or null. If all are, nothing is written."`
}

func declareFingerprint() Declaration {
	return editor(fingerprintSettings.build, Declaration{
		Name:        "fingerprint",
		Summary:     "Hashes the values of fields, for an id that finds duplicates. To hide a value, use `mask`.",
		Example:     Example{`{ fields: [host, text] }`, `{"host":"a","text":"up"}`, `{"host":"a","text":"up","fingerprint":"3gDIGtEBh+fnbfJ1t/dxQaHwz90="}`},
		Differences: []string{"There is no `MurmurHash3`.", "OpenSearch's processor of this name has other settings and results."},
	})
}

func (s fingerprintSettings) build(b *builder) edit {
	fields := make([]item.Field, len(s.Fields))
	for i, name := range s.Fields {
		fields[i] = b.source(settings.Item("fields", i), name)
	}
	slices.SortFunc(fields, func(x, y item.Field) int { return strings.Compare(x.String(), y.String()) })
	target := b.target("target_field", s.TargetField)
	return func(it *item.Item) error {
		digest, found := newHash(s.Method), false
		digest.Write([]byte(s.Salt))
		for _, field := range fields {
			v := field.Get(it)
			if v.IsNil() && !s.IgnoreMissing {
				return absent(field, v)
			}
			if !v.IsNil() {
				if err := hashValue(it.Arena(), digest, v, 0); err != nil {
					return err
				}
				found = true
			}
		}
		if !found {
			return nil
		}
		return target.Set(it, document.Text(it.Arena().Keep(base64.StdEncoding.AppendEncode(it.Arena().Scratch(), digest.Sum(nil)))))
	}
}

func newHash(method string) hash.Hash {
	switch method {
	case "MD5":
		return md5.New()
	case "SHA-256":
		return sha256.New()
	case "SHA-512":
		return sha512.New()
	}
	return sha1.New()
}

// hashValue feeds the bytes that Elasticsearch does, so that ids made by its pipelines stay the same.
func hashValue(arena *document.Arena, digest hash.Hash, v value, depth int) error {
	if !v.IsContainer() {
		digest.Write(appendHashed(append(arena.Scratch(), 0), v))
		return arena.Spend(itemCost)
	}
	type entry struct {
		name  string
		value value
	}
	var entries []entry
	for name, member := range v.Members {
		entries = append(entries, entry{name, member})
	}
	if v.Kind() == document.Object {
		slices.SortStableFunc(entries, func(x, y entry) int { return strings.Compare(x.name, y.name) })
	}
	err := descend(arena, v, depth)
	for i := 0; i < len(entries) && err == nil; i++ {
		if v.Kind() == document.Object {
			digest.Write(append(append(arena.Scratch(), 0), entries[i].name...))
		}
		err = hashValue(arena, digest, entries[i].value, depth+1)
	}
	return err
}

// appendHashed goes by a number's size and not its BSON type, so that both formats give one hash.
func appendHashed(dst []byte, v value) []byte {
	switch n, whole := v.Int(); {
	case whole && n == int64(int32(n)):
		return binary.LittleEndian.AppendUint32(dst, uint32(n))
	case whole:
		return binary.LittleEndian.AppendUint64(dst, uint64(n))
	case v.Kind() == document.Number:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Float()))
	case v.IsTrue():
		return append(dst, 1)
	case v.Kind() == document.Bool:
		return append(dst, 2)
	}
	return v.AppendText(dst)
}
