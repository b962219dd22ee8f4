# dist.sh sets the variables, and runs nfpm from the root of the checkout.
name: director
version: ${VERSION}
arch: ${ARCH}
section: database
maintainer: The director project
description: Keeps search indexes and MongoDB collections true to their sources
homepage: https://github.com/datastream-director/datastream

contents:
  - { src: "${STAGE}/director", dst: /usr/bin/director, expand: true, file_info: { mode: 0755 } }
  - { src: "${STAGE}/THIRD_PARTY.txt", dst: /usr/share/doc/director/THIRD_PARTY.txt, expand: true, file_info: { mode: 0644 } }
  - { src: deploy/systemd/director.service, dst: /usr/lib/systemd/system/director.service, file_info: { mode: 0644 } }
  - { dst: /etc/director, type: dir, file_info: { mode: 0750, group: director } }
  - { dst: /etc/director/secrets, type: dir, file_info: { mode: 0750, group: director } }
  - src: deploy/config/director.yaml
    dst: /etc/director/director.yaml
    type: config|noreplace
    file_info: { mode: 0640, group: director }

scripts:
  preinstall: deploy/packages/preinstall.sh
  postinstall: deploy/packages/postinstall.sh
  preremove: deploy/packages/preremove.sh

overrides:
  deb: { depends: [ca-certificates, passwd] }
  rpm: { depends: [ca-certificates, shadow-utils] }
rpm:
  buildhost: localhost # or the package would differ with the machine that builds it
