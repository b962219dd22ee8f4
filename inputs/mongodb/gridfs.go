package mongodb

import (
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/settings"
)

// GridFS names the buckets whose files are delivered with their content.
type GridFS struct {
	Namespaces []string      `json:"namespaces" required:"true" min:"1" doc:"The files collections, such as shop.fs.files. Their documents get the field file, with the content in base64."`
	MaxSize    settings.Size `json:"max_size" default:"16MiB" min:"1" max:"67108864" doc:"A larger file is delivered with an empty file field."`
}

const contentField = "file"

func (g *GridFS) has(namespace string) bool {
	return g != nil && slices.Contains(g.Namespaces, namespace)
}

func (g *GridFS) check(read *selection) (problems settings.Problems) {
	for i, namespace := range g.Namespaces {
		field := settings.Item("namespaces", i)
		if p, err := parsePattern(namespace); err != nil || !p.isLiteral() || !strings.HasSuffix(p.collection, ".files") {
			problems.Add(field, "%q is not the files collection of a bucket; write it like shop.fs.files", namespace)
		} else if !read.matches(namespace) {
			problems.Add(field, "the input does not read %s; add it to the input's namespaces", namespace)
		}
	}
	return problems
}

func chunksOf(files string) string { return strings.TrimSuffix(files, "files") + "chunks" }

// download is a file whose content is being put together.
type download struct {
	document
	content []byte
	// length is the size that content should reach, and chunks counts those that are in it.
	length, chunks int64
}

// addContents lends visit each of some files' documents with its content. Small files share a query.
func (d *deployment) addContents(ctx context.Context, namespace string, documents []document, visit func(document) error) error {
	lengths, err := d.lengthsOf(ctx, namespace, documents)
	if err != nil {
		return err
	}
	var group []*download
	size := int64(0)
	for i, doc := range documents {
		key := record.AppendKey(nil, doc.id)
		switch length, exists := lengths[string(key)]; {
		case !exists:
		case length > int64(d.GridFS.MaxSize):
			d.log.Warn("a file is over gridfs.max_size, so it is delivered without its content", "namespace", namespace, "key", key.String(), "bytes", length)
			group = append(group, &download{document: doc})
		default:
			group, size = append(group, &download{document: doc, length: length}), size+length
		}
		if size < lookupBytes && i+1 < len(documents) {
			continue
		}
		if err := d.download(ctx, namespace, group, visit); err != nil {
			return err
		}
		group, size = nil, 0
	}
	return nil
}

// lengthsOf asks the bucket, since stages may have taken the length out of the documents.
func (d *deployment) lengthsOf(ctx context.Context, namespace string, documents []document) (map[string]int64, error) {
	keys := make([]record.Key, len(documents))
	for i, doc := range documents {
		keys[i] = record.AppendKey(nil, doc.id)
	}
	var files []bson.Raw
	cursor, err := d.collection(namespace).Find(ctx, oneOf("_id", keys), options.Find().SetProjection(bson.M{"length": 1}))
	if err == nil {
		err = cursor.All(ctx, &files)
	}
	lengths := make(map[string]int64, len(files))
	for _, file := range files {
		lengths[string(record.AppendKey(nil, documentOf(file).id))], _ = file.Lookup("length").AsInt64OK()
	}
	return lengths, err
}

func (d *deployment) download(ctx context.Context, namespace string, group []*download, visit func(document) error) error {
	if err := d.readChunks(ctx, namespace, group); err != nil {
		return err
	}
	for _, file := range group {
		if int64(len(file.content)) == file.length {
			file.body = withContent(file.body, file.content)
		} else {
			// Drivers delete a file before its chunks.
			err := d.collection(namespace).FindOne(ctx, oneOf("_id", []record.Key{record.AppendKey(nil, file.id)})).Err()
			if errors.Is(err, mongo.ErrNoDocuments) {
				continue
			} else if err != nil {
				return err
			}
			file.fault = "the chunks of this file do not add up to its length; upload it again"
		}
		if err := visit(file.document); err != nil {
			return err
		}
	}
	return nil
}

func (d *deployment) readChunks(ctx context.Context, namespace string, group []*download) error {
	var keys []record.Key
	files := map[string]*download{}
	for _, file := range group {
		if key := record.AppendKey(nil, file.id); file.length > 0 {
			keys, files[string(key.AppendTypedText(nil))], file.content = append(keys, key), file, make([]byte, 0, file.length)
		}
	}
	inOrder := options.Find().SetSort(bson.D{{Key: "files_id", Value: 1}, {Key: "n", Value: 1}})
	cursor, err := d.collection(chunksOf(namespace)).Find(ctx, oneOf("files_id", keys), inOrder)
	if err != nil {
		return err
	}
	defer cursor.Close(ctx)
	for cursor.Next(ctx) {
		id, _ := rawbson.Lookup(cursor.Current, "files_id")
		number, _ := cursor.Current.Lookup("n").AsInt64OK()
		_, data, _ := cursor.Current.Lookup("data").BinaryOK()
		file := files[string(record.AppendKey(nil, id).AppendTypedText(nil))]
		if file != nil && number == file.chunks && int64(len(file.content)+len(data)) <= file.length {
			file.content, file.chunks = append(file.content, data...), number+1
		}
	}
	return cursor.Err()
}

// withContent returns a document with the content in place of any field of that name.
func withContent(body, content []byte) []byte {
	encoded := base64.StdEncoding.EncodedLen(len(content))
	start, out := bsoncore.AppendDocumentStart(make([]byte, 0, len(body)+encoded+16))
	for name, v, rest, ok := rawbson.Next(rawbson.Elements(body)); ok; name, v, rest, ok = rawbson.Next(rest) {
		if string(name) != contentField {
			out = append(bsoncore.AppendHeader(out, bsoncore.Type(v.Type), string(name)), v.Data...)
		}
	}
	out = bsoncore.AppendInt32(bsoncore.AppendHeader(out, bsoncore.TypeString, contentField), int32(encoded+1))
	out, _ = bsoncore.AppendDocumentEnd(append(base64.StdEncoding.AppendEncode(out, content), 0), start)
	return out
}
