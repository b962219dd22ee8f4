package oss

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"runtime"
	"strings"

	alioss "github.com/aliyun/alibabacloud-oss-go-sdk-v2/oss"

	"github.com/datastream-director/datastream/plugins/codec"
	"github.com/datastream-director/datastream/plugins/filesystem"
	"github.com/datastream-director/datastream/plugins/sdk"
)

// dispose backs up and deletes a version whose records are committed. If another has taken its place, that is left
// to its own notification.
func (in *input) dispose(ctx context.Context, v version) (err error) {
	s := &in.settings
	if s.BackupBucket != "" {
		err = in.copyToBucket(ctx, v)
	}
	if err == nil && s.BackupDir != "" {
		err = in.saveToFolder(ctx, v)
	}
	if err == nil && s.Delete {
		err = in.deleteObject(ctx, v)
	}
	if errors.Is(err, codec.ErrChanged) || hasChanged(err) || codeOf(err) == noSuchKey {
		return nil
	}
	return err
}

// current returns codec.ErrChanged unless the object still is that version.
func (in *input) current(ctx context.Context, v version) (*alioss.HeadObjectResult, error) {
	head, err := in.client.HeadObject(ctx, &alioss.HeadObjectRequest{Bucket: &in.settings.Bucket, Key: &v.key})
	// A reply to HEAD has no body, so it may have no code either.
	if e, ok := errors.AsType[*alioss.ServiceError](err); ok && e.StatusCode == http.StatusNotFound || err == nil && alioss.ToString(head.ETag) != v.etag {
		return nil, codec.ErrChanged
	}
	return head, explain("look at "+in.address(v.key), "oss:GetObject", err)
}

func (in *input) copyToBucket(ctx context.Context, v version) error {
	s := &in.settings
	head, err := in.current(ctx, v)
	if err != nil {
		return err
	}
	request := &alioss.CopyObjectRequest{
		SourceBucket: &s.Bucket, SourceKey: &v.key, IfMatch: &v.etag, Bucket: &s.BackupBucket, Key: new(s.BackupPrefix + v.key),
	}
	action := fmt.Sprintf("copy %s to bucket %s", in.address(v.key), s.BackupBucket)
	// The SDK would try a large object in one request, and turn to parts only after its own retries, which are off.
	result, err := in.client.NewCopier().Copy(ctx, request, func(o *alioss.CopierOptions) { o.MetadataProperties, o.DisableShallowCopy = head, true })
	if err != nil {
		return explain(action, "oss:PutObject", err)
	}
	// A copy in parts ignores IfMatch.
	if crc := alioss.ToString(result.HashCRC64); crc != "" && v.crc != "" && crc != v.crc {
		return fmt.Errorf("%s: the copy differs from what was read", action)
	}
	return nil
}

func (in *input) deleteObject(ctx context.Context, v version) error {
	if v.keep {
		in.env.Log.Warn("the object is not deleted, because it holds a record over max_line_bytes", "object", in.address(v.key))
		return nil
	}
	// OSS has no conditional delete, so this narrows the race with an overwrite as far as is possible.
	if _, err := in.current(ctx, v); err != nil {
		return err
	}
	_, err := in.client.DeleteObject(ctx, &alioss.DeleteObjectRequest{Bucket: &in.settings.Bucket, Key: &v.key})
	return explain("delete "+in.address(v.key), "oss:DeleteObject", err)
}

func (in *input) saveToFolder(ctx context.Context, v version) error {
	d, err := in.download(ctx, v.key, v.etag, 0, checksum{})
	if err != nil {
		return err
	}
	defer d.Close()
	err = save(string(in.settings.BackupDir), localName(v.key), d)
	_, onPath := errors.AsType[*os.PathError](err)
	if _, onRename := errors.AsType[*os.LinkError](err); onPath || onRename {
		return sdk.Fatalf("cannot back up %s (%w); give backup_to_dir room, and let director's user write there", in.address(v.key), err)
	}
	return err
}

// save returns once the file is whole and durable, since the object may be deleted next.
func save(folder, name string, content io.Reader) error {
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(path.Dir(name), 0o750); err != nil {
		return err
	}
	draft := path.Join(path.Dir(name), ".director-"+rand.Text())
	file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
	if err != nil {
		return err
	}
	defer func() { _ = root.Remove(draft) }() // it is gone if all went well
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = root.Rename(draft, name)
	}
	for err == nil && name != "." {
		name = path.Dir(name)
		if file, err = root.Open(name); err == nil {
			err = errors.Join(filesystem.SyncFolder(file), file.Close())
		}
	}
	return err
}

// localName escapes the parts of a key that a file system would refuse or take for directions. No two keys share a name.
func localName(key string) string {
	const longestName = 255
	escapes := []string{"%", "%25", "\x00", "%00"}
	if runtime.GOOS == "windows" {
		for _, c := range `\:*?"<>|` {
			escapes = append(escapes, string(c), fmt.Sprintf("%%%02X", c))
		}
	}
	parts := strings.Split(strings.NewReplacer(escapes...).Replace(key), "/")
	for i, part := range parts {
		switch {
		case part == "":
			parts[i] = "%"
		case part == "." || part == "..":
			parts[i] = strings.ReplaceAll(part, ".", "%2E")
		case len(part) > longestName:
			parts[i] = fmt.Sprintf("%s%%-%x", strings.ToValidUTF8(part[:180], ""), sha256.Sum256([]byte(part)))
		}
	}
	return strings.Join(parts, "/")
}
