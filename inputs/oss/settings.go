package oss

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/datastream-director/datastream/plugins/codec"
	"github.com/datastream-director/datastream/plugins/settings"
	"github.com/datastream-director/datastream/plugins/tlsconfig"
)

// Settings are the properties of the input.
type Settings struct {
	Endpoint        string          `json:"endpoint" required:"true" doc:"The public or internal OSS endpoint, such as oss-cn-hangzhou.aliyuncs.com. Without a scheme it is HTTPS."`
	Region          string          `json:"region" doc:"The bucket's region, such as cn-hangzhou. Unset, it comes from a standard endpoint."`
	Bucket          string          `json:"bucket" required:"true" doc:"The bucket to read."`
	AccessKeyID     string          `json:"access_key_id" doc:"The AccessKey ID, for OSS and SMQ."`
	AccessKeySecret settings.Secret `json:"access_key_secret" doc:"The AccessKey secret."`
	SecurityToken   settings.Secret `json:"security_token" doc:"The token of temporary keys from STS."`
	RAMRole         string          `json:"ram_role" doc:"Instead of keys: the RAM role of the ECS instance that director runs on."`
	Queue           QueueSettings   `json:"mns_settings" required:"true" doc:"The SMQ queue that gets the bucket's notifications."`

	Prefix         string `json:"prefix" doc:"Reads only the keys that start with this text."`
	ExcludePattern string `json:"exclude_pattern" doc:"Leaves out the keys in which this regular expression finds a match."`
	Backfill       bool   `json:"backfill" doc:"Also lists the bucket once, and reads the objects that are there already."`
	Properties     bool   `json:"include_object_properties" doc:"Adds last_modified, content_type, etag, size and metadata to $meta."`
	codec.Settings

	Delete       bool          `json:"delete" doc:"Deletes an object once its records are delivered and its backups are made."`
	BackupBucket string        `json:"backup_to_bucket" doc:"Copies each delivered object to this bucket, which must exist in the same region."`
	BackupPrefix string        `json:"backup_add_prefix" doc:"Goes before the key of a copy in backup_to_bucket."`
	BackupDir    settings.Path `json:"backup_to_dir" doc:"Saves each delivered object below this folder."`

	Client ClientSettings     `json:"additional_oss_settings" doc:"The connections to OSS."`
	TLS    tlsconfig.Settings `json:"tls" doc:"For HTTPS endpoints that need other than the system's certificates."`
}

// QueueSettings name the queue, and say how it is polled.
type QueueSettings struct {
	Endpoint     string `json:"endpoint" required:"true" doc:"The public or internal SMQ endpoint, such as 1234.mns.cn-hangzhou.aliyuncs.com. Without a scheme it is HTTPS."`
	Name         string `json:"queue" required:"true" doc:"The queue's name."`
	WaitSeconds  int    `json:"wait_seconds" default:"10" min:"0" max:"30" doc:"How long one request waits for a message."`
	PollInterval int    `json:"poll_interval_seconds" default:"10" min:"1" max:"86400" doc:"While the queue is empty, the least time from the start of one request to the next."`
}

// ClientSettings tune the OSS client.
type ClientSettings struct {
	Secure         *bool `json:"secure_connection_enabled" doc:"Set to false, an OSS endpoint without a scheme is plain HTTP."`
	MaxConnections int   `json:"max_connections_to_oss" default:"128" min:"1" max:"1024" doc:"The most connections, and so the most small objects that are read at once. An object of 1 MiB or more counts as 16."`
}

var (
	standardHost = regexp.MustCompile(`^oss-([a-z]+-[a-z0-9-]+?)(?:-internal)?\.aliyuncs\.com$|^([a-z]+-[a-z0-9-]+)\.oss\.aliyuncs\.com$`)
	bucketName   = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{1,61}[a-z0-9]$`)
	regionName   = regexp.MustCompile(`^[a-z0-9-]+$`)
	queueName    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
)

// parseEndpoint never returns nil.
func parseEndpoint(field, text, defaultScheme string, problems *settings.Problems) *url.URL {
	if !strings.Contains(text, "://") {
		text = defaultScheme + "://" + text
	}
	u, err := url.Parse(strings.TrimSuffix(text, "/"))
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || u.Path != "" || u.RawQuery != "" || u.User != nil {
		problems.Add(field, "endpoint is not a server's address; give a host, with https:// or http:// if you like, and nothing after it")
		return new(url.URL)
	}
	return &url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host)}
}

// locate returns the OSS endpoint, and fills in the region.
func (s *Settings) locate(problems *settings.Problems) *url.URL {
	scheme := "https"
	if s.Client.Secure != nil && !*s.Client.Secure {
		scheme = "http"
	}
	endpoint := parseEndpoint("endpoint", s.Endpoint, scheme, problems)
	if endpoint.Host == "" {
		return endpoint
	}
	if s.Client.Secure != nil && endpoint.Scheme != scheme {
		problems.Add("additional_oss_settings.secure_connection_enabled", "secure_connection_enabled contradicts the endpoint's scheme; remove one of them")
	}
	host := endpoint.Hostname()
	if match := standardHost.FindStringSubmatch(host); match != nil && s.Region == "" && !strings.HasPrefix(host, "oss-accelerate") {
		s.Region = match[1] + match[2]
	}
	switch rest, hasBucket := strings.CutPrefix(host, s.Bucket+"."); {
	case hasBucket && standardHost.MatchString(rest):
		problems.Add("endpoint", "endpoint starts with the bucket's name; use %s", rest)
	case s.Region == "":
		problems.Add("endpoint", "the region cannot be told from this endpoint; set region, as in cn-hangzhou")
	case strings.HasPrefix(s.Region, "oss-") || !regionName.MatchString(s.Region):
		problems.Add("region", "region %q is not a region's ID; write it like cn-hangzhou, without oss-", s.Region)
	}
	return endpoint
}

func (s *Settings) checkNames(problems *settings.Problems) {
	const remedy = "is not a bucket's name; use 3 to 63 lowercase letters, digits and hyphens, with no oss:// or path"
	if !bucketName.MatchString(s.Bucket) {
		problems.Add("bucket", "bucket %q %s", s.Bucket, remedy)
	}
	if s.BackupBucket != "" && !bucketName.MatchString(s.BackupBucket) {
		problems.Add("backup_to_bucket", "backup_to_bucket %q %s", s.BackupBucket, remedy)
	}
	if !queueName.MatchString(s.Queue.Name) {
		problems.Add("mns_settings.queue", "queue %q is not a queue's name; give the name alone, as the SMQ console shows it", s.Queue.Name)
	}
	if strings.HasPrefix(s.Prefix, "/") {
		problems.Add("prefix", "prefix starts with a slash, which no key does; remove the slash")
	}
	switch {
	case s.BackupPrefix != "" && s.BackupBucket == "":
		problems.Add("backup_add_prefix", "backup_add_prefix applies to backup_to_bucket alone; set that, even to the same bucket")
	case strings.HasPrefix(s.BackupPrefix, "/"):
		problems.Add("backup_add_prefix", "backup_add_prefix starts with a slash, which no key may; remove the slash")
	case s.BackupBucket == s.Bucket && strings.HasPrefix(s.Prefix, s.BackupPrefix):
		problems.Add("backup_to_bucket", "backups in the same bucket could not be told from new objects; set backup_add_prefix to a folder of their own")
	}
}

func (s *Settings) checkCredentials(problems *settings.Problems) {
	switch {
	case s.RAMRole != "" && (s.AccessKeyID != "" || s.AccessKeySecret != "" || s.SecurityToken != ""):
		problems.Add("ram_role", "both ram_role and keys are set; remove one of them")
	case s.RAMRole == "" && (s.AccessKeyID == "" || s.AccessKeySecret == ""):
		problems.Add("", "there are no credentials; set access_key_id and access_key_secret, or ram_role")
	}
}
