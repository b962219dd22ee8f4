package oss

import (
	"context"
	"encoding/json"
	"errors"

	alioss "github.com/aliyun/alibabacloud-oss-go-sdk-v2/oss"
	"golang.org/x/sync/errgroup"

	"github.com/datastream-director/datastream/plugins/sdk"
)

const backfillPrefix = "backfill:"

// A listPosition says how far the listing of one bucket and prefix has come.
type listPosition struct {
	After string `json:"after"`
	Done  bool   `json:"done"`
}

// backfill delivers the objects that are there already, a page of the listing at a time.
func (r *run) backfill(ctx context.Context, positions map[string][]byte) error {
	name := backfillPrefix + r.address(r.settings.Prefix)
	var at listPosition
	_ = json.Unmarshal(positions[name], &at) // without one, the listing starts
	request := &alioss.ListObjectsV2Request{Bucket: &r.settings.Bucket, Prefix: &r.settings.Prefix, MaxKeys: 1000}
	if at.After != "" {
		request.StartAfter = new(at.After)
	}
	for !at.Done {
		var page *alioss.ListObjectsV2Result
		err := r.retry(ctx, func() (err error) {
			page, err = r.client.ListObjectsV2(ctx, request)
			return explain("list bucket "+r.settings.Bucket, "oss:ListObjects", err)
		})
		if err != nil {
			return err
		}
		var objects errgroup.Group
		for _, o := range page.Contents {
			// A link would repeat the records of the object that it leads to.
			if at.After = alioss.ToString(o.Key); r.wants(at.After) && r.owns(at.After) && alioss.ToString(o.Type) != "Symlink" {
				objects.Go(func() error {
					if err := r.deliver(ctx, []event{{key: *o.Key, size: o.Size}}); !errors.Is(err, errDryRun) {
						return err
					}
					return nil
				})
			}
		}
		if err := objects.Wait(); err != nil {
			return err
		}
		at.Done, request.ContinuationToken = !page.IsTruncated, page.NextContinuationToken
		stored, _ := json.Marshal(at) // cannot fail for these types
		if err := r.emit(sdk.Batch{Positions: map[string][]byte{name: stored}}); err != nil {
			return err
		}
	}
	return nil
}
