#!/bin/sh
# The service is not enabled, as its config is only an example. One that is running is restarted.
set -e
install -d -o director -g director -m 0700 /var/lib/director
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	systemctl try-restart director.service || true
fi
