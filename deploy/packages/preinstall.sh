#!/bin/sh
set -e
getent group director >/dev/null || groupadd --system director
getent passwd director >/dev/null ||
	useradd --system --gid director --home-dir /var/lib/director --no-create-home --shell /usr/sbin/nologin director
