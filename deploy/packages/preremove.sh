#!/bin/sh
# dpkg says "remove" and rpm says 0, unless this is an upgrade. The state and its user stay.
set -e
if [ -d /run/systemd/system ] && { [ "$1" = remove ] || [ "$1" = 0 ]; }; then
	systemctl disable --now director.service || true
fi
