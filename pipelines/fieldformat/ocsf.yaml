# How ECS and OCSF 1.8.0 correspond. A list of classes that is left out means every class.

# The first class is taken of which event.category names a category and whose needs are met. Each need is a list of
# attributes, of which one must be there. The first activity that matches is taken.
classes:
  - uid: 3002
    categories: [authentication]
    needs: [[user], [service, dst_endpoint]]
    activities:
      - { field: event.type, ids: { start: 1, end: 2 } }
      - { field: event.action, ids: { logon: 1, login: 1, logoff: 2, logout: 2 } }
  - uid: 1001
    categories: [file]
    needs: [[actor], [device], [file]]
    activities:
      - { field: event.action, ids: { create: 1, read: 2, update: 3, delete: 4, rename: 5, open: 14 } }
      - { field: event.type, ids: { creation: 1, access: 2, change: 3, deletion: 4 } }
  - uid: 1007
    categories: [process]
    needs: [[actor], [device], [process]]
    activities:
      - { field: event.type, ids: { start: 1, end: 2, access: 3 } }
  - uid: 4002
    categories: [web, api, network]
    needs: [[http_request, http_response]]
    activities:
      - field: http.request.method
        ids: { connect: 1, delete: 2, get: 3, head: 4, options: 5, post: 6, put: 7, trace: 8, patch: 9 }
  - uid: 4003
    categories: [network]
    needs: [[query], [src_endpoint, dst_endpoint]]
    activities:
      - { field: dns.type, ids: { query: 1, answer: 2 } }
  - uid: 4001
    categories: [network]
    needs: [[src_endpoint, dst_endpoint]]
    activities:
      - { field: event.type, ids: { start: 1, end: 2, denied: 5, connection: 6 } }

# What a change of a document is when no class above fits.
change:
  uid: 6005
  categories: [database]
  activities:
    - { field: $op, ids: { copy: 1, update: 2, insert: 6 } }

severity:
  field: log.level
  ids:
    { trace: 1, debug: 1, info: 1, informational: 1, notice: 2, warn: 3, warning: 3, err: 4, error: 4,
      crit: 5, critical: 5, alert: 5, emerg: 6, emergency: 6, fatal: 6 }

# An object is written only if it has one of the attributes that it needs. Inner objects come first.
objects:
  - { path: src_endpoint, needs: [ip, hostname] }
  - { path: dst_endpoint, needs: [ip, hostname] }
  - { path: service, needs: [name] }
  - { path: user, needs: [name, uid] }
  - { path: actor.user, needs: [name, uid] }
  - { path: actor.process, needs: [pid, uid] }
  - { path: actor, needs: [user, process] }
  - { path: device, needs: [uid, name, hostname, ip], unknown: type_id, profile: host }
  - { path: process.file, needs: [name], unknown: type_id }
  - { path: process.parent_process, needs: [pid, uid] }
  - { path: process, needs: [pid, uid] }
  - { path: file, needs: [name], unknown: type_id }
  - { path: http_request.url, needs: [url_string, path] }
  - { path: http_request, needs: [http_method, url, referrer, user_agent, version] }
  - { path: query, needs: [hostname] }
  - { path: connection_info, needs: [protocol_name, protocol_num, protocol_ver], unknown: direction_id }
  - { path: cloud, needs: [provider], profile: cloud }

# `as` names a conversion, and is text if left out. A row that only copies leaves its field for another.
fields:
  - { ecs: "@timestamp", to: time, as: time }
  - { ecs: message, to: message }
  - { ecs: tags, to: metadata.labels, as: texts }
  - { ecs: event.id, to: metadata.uid }
  - { ecs: event.code, to: metadata.event_code }
  - { ecs: event.sequence, to: metadata.sequence, as: integer }
  - { ecs: event.provider, to: metadata.log_provider }
  - { ecs: event.duration, to: duration, as: duration }
  - { ecs: event.action, to: activity_name }
  - { ecs: event.outcome, to: status_id, as: outcome }
  - { ecs: event.original, to: raw_data }
  - { ecs: log.level, to: metadata.log_level }
  - { ecs: source.ip, to: src_endpoint.ip, classes: &endpoints [3002, 4001, 4002, 4003] }
  - { ecs: source.port, to: src_endpoint.port, as: integer, classes: *endpoints }
  - { ecs: source.mac, to: src_endpoint.mac, classes: *endpoints }
  - { ecs: source.domain, to: src_endpoint.hostname, classes: *endpoints }
  - { ecs: destination.ip, to: dst_endpoint.ip, classes: *endpoints }
  - { ecs: destination.port, to: dst_endpoint.port, as: integer, classes: *endpoints }
  - { ecs: destination.mac, to: dst_endpoint.mac, classes: *endpoints }
  - { ecs: destination.domain, to: dst_endpoint.hostname, classes: *endpoints }
  - { ecs: source.bytes, to: traffic.bytes_out, as: integer, classes: &network [4001, 4002, 4003] }
  - { ecs: destination.bytes, to: traffic.bytes_in, as: integer, classes: *network }
  - { ecs: network.bytes, to: traffic.bytes, as: integer, classes: *network }
  - { ecs: source.packets, to: traffic.packets_out, as: integer, classes: *network }
  - { ecs: destination.packets, to: traffic.packets_in, as: integer, classes: *network }
  - { ecs: network.packets, to: traffic.packets, as: integer, classes: *network }
  - { ecs: network.transport, to: connection_info.protocol_name, classes: *network }
  - { ecs: network.iana_number, to: connection_info.protocol_num, as: digits, classes: *network }
  - { ecs: network.type, to: connection_info.protocol_ver, classes: *network }
  - { ecs: network.direction, to: connection_info.direction_id, as: direction, classes: *network }
  - { ecs: http.request.method, to: http_request.http_method, classes: &http [4002] }
  - { ecs: http.request.referrer, to: http_request.referrer, classes: *http }
  - { ecs: http.version, to: http_request.version, classes: *http }
  - { ecs: user_agent.original, to: http_request.user_agent, classes: *http }
  - { ecs: url.original, to: http_request.url.url_string, classes: *http }
  - { ecs: url.domain, to: http_request.url.hostname, classes: *http }
  - { ecs: url.path, to: http_request.url.path, classes: *http }
  - { ecs: url.port, to: http_request.url.port, as: integer, classes: *http }
  - { ecs: url.query, to: http_request.url.query_string, classes: *http }
  - { ecs: url.scheme, to: http_request.url.scheme, classes: *http }
  - { ecs: http.response.status_code, to: http_response.code, as: integer, classes: *http }
  - { ecs: service.name, to: service.name, classes: &logon [3002] }
  - { ecs: user.name, to: user.name, classes: *logon }
  - { ecs: user.id, to: user.uid, classes: *logon }
  - { ecs: user.domain, to: user.domain, classes: *logon }
  - { ecs: user.full_name, to: user.full_name, classes: *logon }
  - { ecs: user.name, to: actor.user.name, classes: &actors [1001, 1007] }
  - { ecs: user.id, to: actor.user.uid, classes: *actors }
  - { ecs: user.domain, to: actor.user.domain, classes: *actors }
  - { ecs: user.full_name, to: actor.user.full_name, classes: *actors }
  - { ecs: host.id, to: device.uid }
  - { ecs: host.name, to: device.name }
  - { ecs: host.hostname, to: device.hostname }
  - { ecs: host.ip, to: device.ip }
  - { ecs: host.mac, to: device.mac }
  - { ecs: process.pid, to: process.pid, as: integer, classes: &process [1007] }
  - { ecs: process.name, to: process.file.name, classes: *process, copies: true }
  - { ecs: process.name, to: process.name, classes: *process }
  - { ecs: process.command_line, to: process.cmd_line, classes: *process }
  - { ecs: process.entity_id, to: process.uid, classes: *process }
  - { ecs: process.executable, to: process.file.path, classes: *process }
  - { ecs: process.parent.pid, to: process.parent_process.pid, as: integer, classes: *process }
  - { ecs: process.parent.name, to: process.parent_process.name, classes: *process }
  - { ecs: process.parent.entity_id, to: process.parent_process.uid, classes: *process }
  - { ecs: process.parent.pid, to: actor.process.pid, as: integer, classes: *process, copies: true }
  - { ecs: process.pid, to: actor.process.pid, as: integer, classes: &file [1001] }
  - { ecs: process.name, to: actor.process.name, classes: *file }
  - { ecs: file.name, to: file.name, classes: *file }
  - { ecs: file.path, to: file.path, classes: *file }
  - { ecs: file.directory, to: file.parent_folder, classes: *file }
  - { ecs: file.size, to: file.size, as: integer, classes: *file }
  - { ecs: file.mtime, to: file.modified_time, as: time, classes: *file }
  - { ecs: dns.question.name, to: query.hostname, classes: &dns [4003] }
  - { ecs: dns.question.type, to: query.type, classes: *dns }
  - { ecs: dns.answers, to: answers, as: answers, classes: *dns }
  - { ecs: dns.response_code, to: rcode, classes: *dns }
  - { ecs: cloud.provider, to: cloud.provider }
  - { ecs: cloud.region, to: cloud.region }
  - { ecs: cloud.availability_zone, to: cloud.zone }
  - { ecs: cloud.account.id, to: cloud.account.uid }
