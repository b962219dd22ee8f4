package oss

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/aliyun/alibabacloud-oss-go-sdk-v2/oss/credentials"
)

// metadataService is where an ECS instance learns about itself.
const metadataService = "http://100.100.100.200"

// roleCredentials renews an instance role's keys before they expire. The SDK's own provider sends no metadata token,
// and so fails on instances in hardened mode.
func roleCredentials(service, role string) credentials.CredentialsProvider {
	client := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}} // never through a proxy
	ask := func(ctx context.Context, method, path, header, value string) ([]byte, error) {
		request, err := http.NewRequestWithContext(ctx, method, service+path, nil)
		if err != nil {
			return nil, err
		}
		request.Header.Set(header, value)
		response, err := client.Do(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return nil, errors.New(response.Status)
		}
		return io.ReadAll(io.LimitReader(response.Body, 64<<10))
	}
	return credentials.NewCredentialsFetcherProvider(credentials.CredentialsFetcherFunc(func(ctx context.Context) (credentials.Credentials, error) {
		var keys struct {
			AccessKeyID, AccessKeySecret, SecurityToken string
			Expiration                                  time.Time
		}
		reply, err := ask(ctx, http.MethodPut, "/latest/api/token", "X-Aliyun-Ecs-Metadata-Token-Ttl-Seconds", "60")
		if err == nil {
			reply, err = ask(ctx, http.MethodGet, "/latest/meta-data/ram/security-credentials/"+url.PathEscape(role), "X-Aliyun-Ecs-Metadata-Token", string(reply))
		}
		if err == nil && (json.Unmarshal(reply, &keys) != nil || keys.AccessKeyID == "" || keys.AccessKeySecret == "") {
			err = errors.New("the reply holds none")
		}
		if err != nil {
			return credentials.Credentials{}, fmt.Errorf("cannot get the keys of RAM role %q (%w); attach that role to this ECS instance, or set access_key_id instead", role, err)
		}
		return credentials.Credentials{
			AccessKeyID: keys.AccessKeyID, AccessKeySecret: keys.AccessKeySecret, SecurityToken: keys.SecurityToken, Expires: &keys.Expiration,
		}, nil
	}))
}
