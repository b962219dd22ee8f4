package config

import (
	"net"
	"net/url"

	"github.com/datastream-director/datastream/plugins/settings"
)

// LogSettings are the log block.
type LogSettings struct {
	Level         string            `json:"level" default:"info" enum:"debug,info,warn,error" doc:"The least level to log."`
	Format        string            `json:"format" default:"text" enum:"text,json" doc:"The form of log lines."`
	File          settings.Path     `json:"file" doc:"A file for the log, in place of standard error."`
	MaxSize       settings.Size     `json:"max_size" default:"100MB" min:"1000000" doc:"The size at which the file is rotated, rounded up to whole MiB."`
	MaxFiles      int               `json:"max_files" default:"5" min:"0" doc:"How many rotated files are kept. 0 is all."`
	MaxAge        settings.Duration `json:"max_age" doc:"How long rotated files are kept, rounded up to whole days. Unset, there is no limit."`
	Compress      bool              `json:"compress" doc:"Compresses rotated files with gzip."`
	GELF          string            `json:"gelf" doc:"A server that gets the log too, such as Graylog: udp://host:12201 or tcp://host:12201."`
	StatsInterval settings.Duration `json:"stats_interval" doc:"How often each input's and target's counts are logged. Unset, they are not."`
}

// GELFAddress returns the network and address of the GELF server, or nothing if there is none that is valid.
func (s *LogSettings) GELFAddress() (network, address string) {
	u, err := url.Parse(s.GELF)
	if err != nil || u.Scheme != "udp" && u.Scheme != "tcp" || u.Hostname() == "" || u.User != nil || len(u.Path) > 1 {
		return "", ""
	}
	if u.Port() == "" {
		return u.Scheme, net.JoinHostPort(u.Hostname(), "12201")
	}
	return u.Scheme, u.Host
}

func (l *loader) checkLog(e *entry) {
	s := &l.config.Log
	if network, _ := s.GELFAddress(); s.GELF != "" && network == "" {
		l.fault(e, "log.gelf", "gelf is not an address; write it like udp://graylog:12201 or tcp://graylog:12201")
	}
	if s.File == "-" {
		l.fault(e, "log.file", "file is not a file's name; remove it to log to standard error")
	}
}
