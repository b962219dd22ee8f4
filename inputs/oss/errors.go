package oss

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	alioss "github.com/aliyun/alibabacloud-oss-go-sdk-v2/oss"
	"github.com/cenkalti/backoff/v5"

	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/wait"
)

const (
	noSuchKey       = "NoSuchKey"
	messageNotExist = "MessageNotExist"
)

// codeOf returns the code with which OSS or SMQ refused a request, or nothing.
func codeOf(err error) string {
	if e, ok := errors.AsType[*queueError](err); ok {
		return e.Code
	}
	if e, ok := errors.AsType[*alioss.ServiceError](err); ok {
		return e.Code
	}
	return ""
}

// explain adds the remedy to a failure that needs the user, which makes it fatal.
func explain(action, permission string, err error) error {
	if err == nil {
		return nil
	}
	var remedy string
	switch codeOf(err) {
	case "AccessDenied":
		remedy = "allow " + permission + " in the RAM policy, and check that the endpoint is in the right region"
	case "InvalidAccessKeyId", "SignatureDoesNotMatch":
		remedy = "correct access_key_id and access_key_secret"
	case "InvalidSecurityToken", "SecurityTokenExpired":
		remedy = "renew security_token, or use ram_role"
	case "NoSuchBucket":
		remedy = "create the bucket, or correct its name"
	case "QueueNotExist":
		remedy = "create the queue, or correct mns_settings"
	case "InvalidArgument":
		remedy = "check region and endpoint"
	case "PublicEndpointForbidden":
		remedy = "use the region's internal endpoint"
	case "UserDisable":
		remedy = "see whether the account is in arrears, or OSS is not activated for it"
	case "FileImmutable":
		remedy = "the bucket has a retention policy, so turn delete off, or back up to another bucket"
	case "InvalidObjectName":
		remedy = "shorten backup_add_prefix, since a key has at most 1,023 bytes"
	case "TimeExpired", "RequestTimeTooSkewed":
		remedy = "set this machine's clock"
	}
	if e, ok := errors.AsType[*alioss.ServiceError](err); ok { // the SDK's own text runs over several lines
		err = &briefError{e}
	}
	if remedy == "" {
		return fmt.Errorf("%s: %w", action, err)
	}
	return sdk.Fatalf("cannot %s (%w); %s", action, err, remedy)
}

type briefError struct{ cause *alioss.ServiceError }

func (e *briefError) Unwrap() error { return e.cause }

func (e *briefError) Error() string {
	return fmt.Sprintf("%d %s: %s", e.cause.StatusCode, e.cause.Code, e.cause.Message)
}

// troubles holds the latest failure of each piece of work that is being retried.
type troubles struct{ latest sync.Map }

func (t *troubles) any() error {
	for _, err := range t.latest.Range {
		return err.(error)
	}
	return nil
}

// retry repeats an attempt until it succeeds, so that one failing object delays no other. Check reports the failure
// meanwhile. A run that is meant to end does not wait for the user to mend something.
func (r *run) retry(ctx context.Context, attempt func() error) error {
	pause := &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.25, MaxInterval: 5 * time.Second}
	defer r.troubles.latest.Delete(pause)
	for {
		err := attempt()
		if err == nil || ctx.Err() != nil {
			return err
		}
		if r.once && sdk.IsFatal(err) {
			r.fail(err)
			return err
		}
		r.troubles.latest.Store(pause, err)
		r.warnings.Do(func() { r.env.Log.Warn("failed, and will keep trying", "error", err) })
		if err := wait.For(ctx, pause.NextBackOff()); err != nil {
			return err
		}
	}
}
