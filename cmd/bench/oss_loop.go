package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/aliyun/alibabacloud-oss-go-sdk-v2/oss"
	"github.com/aliyun/alibabacloud-oss-go-sdk-v2/oss/credentials"
	"golang.org/x/sync/errgroup"

	"github.com/datastream-director/datastream/cmd/internal/osstest"
)

const (
	// loopWorkers lets the plain loop use every core, and hide most of the latency.
	loopWorkers  = 32
	loopBulkSize = 1000
)

// byPlainLoop is given the keys, so it spends nothing on the queue. Its CPU
// includes the server's and the sink's, and its memory is not measured.
func (b bucket) byPlainLoop(ctx context.Context, l *lab) (result, error) {
	server, arrivals, searchURL := b.serve(l)
	web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: loopWorkers, DisableCompression: true}}
	defer web.CloseIdleConnections()
	client := oss.NewClient(oss.LoadDefaultConfig().WithEndpoint(server.OSS.URL).WithRegion(osstest.Region).WithHttpClient(web).
		WithCredentialsProvider(credentials.NewStaticCredentialsProvider(osstest.KeyID, osstest.Secret)))
	keys, start, cpuBefore := server.Keys(osstest.Bucket), time.Now(), ownCPU()

	var taken atomic.Int64
	var workers errgroup.Group
	for range loopWorkers {
		workers.Go(func() error {
			w := &loopWorker{client: client, web: web, url: searchURL + "/orders/_bulk?filter_path=errors"}
			for n := taken.Add(1); n <= int64(len(keys)); n = taken.Add(1) {
				if err := w.load(ctx, keys[n-1]); err != nil {
					return err
				}
			}
			return w.send()
		})
	}
	err := workers.Wait()
	r := result{documents: arrivals.want, elapsed: time.Since(start), cpu: ownCPU() - cpuBefore}
	if distinct, _, fault := arrivals.status(); err == nil && (fault != nil || distinct != r.documents) {
		err = errors.Join(fmt.Errorf("%d of %d lines arrived", distinct, r.documents), fault)
	}
	return r, err
}

type loopWorker struct {
	client *oss.Client
	web    *http.Client
	url    string
	bulk   bytes.Buffer
	count  int
}

func (w *loopWorker) load(ctx context.Context, key string) error {
	object, err := w.client.GetObject(ctx, &oss.GetObjectRequest{Bucket: new(osstest.Bucket), Key: &key})
	if err != nil {
		return err
	}
	defer object.Body.Close()
	text, err := gzip.NewReader(object.Body)
	if err != nil {
		return err
	}
	lines, encoder := bufio.NewScanner(text), json.NewEncoder(&w.bulk)
	for n := 0; lines.Scan(); n++ {
		var document map[string]any
		if err := json.Unmarshal(lines.Bytes(), &document); err != nil {
			return err
		}
		fmt.Fprintf(&w.bulk, `{"index":{"_id":"%s:%d"}}`+"\n", key, n)
		if err := encoder.Encode(document); err != nil {
			return err
		}
		if w.count++; w.count == loopBulkSize {
			if err := w.send(); err != nil {
				return err
			}
		}
	}
	return lines.Err()
}

func (w *loopWorker) send() error {
	if w.count == 0 {
		return nil
	}
	response, err := w.web.Post(w.url, "application/x-ndjson", &w.bulk)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	w.count = 0
	return err
}
