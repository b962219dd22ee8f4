package oss

import (
	"context"
	"errors"
	"fmt"
	"hash/crc64"
	"io"
	"net/http"
	"strconv"

	alioss "github.com/aliyun/alibabacloud-oss-go-sdk-v2/oss"

	"github.com/datastream-director/datastream/plugins/codec"
)

var errChecksum = errors.New("the download does not match the object's CRC-64")

// A checksum covers the first bytes of an object.
type checksum struct {
	Checked int64  `json:"checked"`
	CRC     uint64 `json:"crc64"`
}

// A version is one state of an object.
type version struct {
	key, etag, modified string
	size                int64
	// crc is empty for objects that are older than OSS's checksums.
	crc        string
	appendable bool
	// keep is set if the object holds something that no record or dead letter does.
	keep bool
}

// A download streams one version of an object, and asks for the rest by range when the connection breaks. That is
// routine, because a connection times out while the targets hold the input back.
type download struct {
	version
	checksum
	// header is that of the first reply.
	header http.Header

	ctx    context.Context
	input  *input
	body   io.ReadCloser
	offset int64
	// openedAt is where body started.
	openedAt int64
}

// download starts at an offset that known covers. It returns codec.ErrChanged if the object cannot be the one that
// known and etag, if that is set, were taken from.
func (in *input) download(ctx context.Context, key, etag string, offset int64, known checksum) (*download, error) {
	d := &download{version: version{key: key, etag: etag}, checksum: known, ctx: ctx, input: in, offset: offset}
	header, size, err := d.open("")
	if err != nil {
		return nil, err
	}
	d.header, d.size, d.crc = header, size, header.Get(alioss.HeaderOssCRC64)
	d.modified = header.Get("Last-Modified")
	if d.appendable = header.Get("X-Oss-Object-Type") == "Appendable"; !d.appendable {
		d.etag = header.Get("ETag")
	}
	if size < known.Checked || known.Checked > 0 && d.etag != etag {
		d.Close()
		return nil, codec.ErrChanged
	}
	return d, nil
}

// open asks for the bytes from the offset up to last, or to the end. It returns the size of the whole object.
func (d *download) open(last string) (http.Header, int64, error) {
	headers := map[string]string{"Accept-Encoding": "identity"}
	if d.offset > 0 {
		// Otherwise OSS answers a range beyond the end with the whole object.
		headers["Range"], headers["X-Oss-Range-Behavior"] = fmt.Sprintf("bytes=%d-%s", d.offset, last), "standard"
	}
	if d.etag != "" {
		headers["If-Match"] = d.etag
	}
	// The SDK's GetObject is this call and some reflection, which takes a tenth of a small object's time.
	result, err := d.input.client.InvokeOperation(d.ctx, &alioss.OperationInput{
		OpName: "GetObject", Method: http.MethodGet, Bucket: &d.input.settings.Bucket, Key: &d.key, Headers: headers,
	})
	if hasChanged(err) {
		return nil, 0, codec.ErrChanged
	} else if err != nil {
		return nil, 0, explain("read "+d.input.address(d.key), "oss:GetObject", err)
	}
	d.body, d.openedAt = result.Body, d.offset
	if size, err := strconv.ParseInt(result.Headers.Get("Content-Length"), 10, 64); err == nil && d.offset == 0 {
		return result.Headers, size, nil
	}
	start, _, size, err := alioss.ParseContentRange(result.Headers.Get("Content-Range"))
	if err != nil || start != d.offset {
		d.Close()
		if d.offset == 0 {
			return nil, 0, fmt.Errorf("%s came without its size; have any proxy on the way pass replies on unchanged", d.input.address(d.key))
		}
		return nil, 0, codec.ErrChanged
	}
	return result.Headers, size, nil
}

func hasChanged(err error) bool {
	code := codeOf(err)
	return code == "PreconditionFailed" || code == "InvalidRange"
}

// Read ends with errChecksum instead of io.EOF if the bytes are not the object's.
func (d *download) Read(p []byte) (int, error) {
	for d.offset < d.size {
		if d.body == nil {
			if _, _, err := d.open(strconv.FormatInt(d.size-1, 10)); err != nil {
				return 0, err
			}
		}
		n, err := d.body.Read(p[:min(int64(len(p)), d.size-d.offset)])
		if d.offset += int64(n); d.offset > d.Checked {
			d.CRC = crc64.Update(d.CRC, crc64.MakeTable(crc64.ECMA), p[int64(n)-(d.offset-d.Checked):n])
			d.Checked = d.offset
		}
		if err != nil {
			if d.Close(); d.offset == d.openedAt {
				return 0, fmt.Errorf("read %s: the connection broke (%s)", d.input.address(d.key), err.Error()) // not to be taken for the end
			}
		}
		if n > 0 || err == nil {
			return n, nil
		}
	}
	if d.crc != "" && d.crc != strconv.FormatUint(d.CRC, 10) {
		return 0, errChecksum
	}
	return 0, io.EOF
}

func (d *download) Close() {
	if d.body != nil {
		d.body.Close()
		d.body = nil
	}
}
