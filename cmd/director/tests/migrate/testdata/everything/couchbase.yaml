# Imported from couchbase.toml, a config of Couchbase's Elasticsearch connector. Relative paths start at the folder in
# which import ran.
# To go on where the connector stopped, save its position with cbes-checkpoint-backup and import with --checkpoints
# FILE.
# A repair or a drop leaves what only the connector has written. To have that removed too, set exclusive: true on each
# target whose indexes have no other writer.
#
# NOT CARRIED OVER. Settle these before you run it:
#   couchbase.toml:17: path is a Java trust store, and director reads PEM; run  keytool -list -rfc -keystore 'my
#     store'\''s.jks' > 'my store'\''s.jks.pem'  and import again
#   couchbase.toml:22: network is always chosen by the addresses in hosts; list that network's there
#   couchbase.toml:30: hostnameVerification cannot be turned off alone; use the names in the certificates as hosts, or
#     set tls.verify: false, which checks nothing
#   couchbase.toml:58: path is a Java key store, and director reads PEM; run  openssl pkcs12 -nodes -in search.p12 -out
#     search.p12.pem  and import again
#   couchbase.toml:103: regex gets no route, so its documents go to the later ones: Go's regular expressions have no
#     lookaround; rewrite it, or put a type before it for the keys that it leaves out
#
# Secrets, and the file that each belongs in:
#   password.toml:1: secrets/couchbase-password
#   password.toml:1: secrets/search-api-key
#
# Notes:
#   couchbase.toml:9: logDocumentLifecycle needs no setting. director tap shows the records as they pass.
#   couchbase.toml:10: redactionLevel needs no setting. director does not tag its log for Couchbase's redaction tool.
#   couchbase.toml:18: pathToPassword needs no setting. The command that makes PEM asks for it.
#   couchbase.toml:24: metadataBucket needs no setting. Positions are kept in director.state, and nothing is written to
#     Couchbase.
#   couchbase.toml:25: metadataCollection needs no setting. Positions are kept in director.state, and nothing is
#     written to Couchbase.
#   couchbase.toml:37: path has no effect as it is set.
#   couchbase.toml:38: pathToPassword needs no setting. The command that makes PEM asks for it.
#   couchbase.toml:44: connectTimeout needs no setting. director tries to connect for as long as it takes.
#   couchbase.toml:46: env needs no setting. These tune the Java client, which director does not use.
#   couchbase.toml:51: username has no effect as it is set.
#   couchbase.toml:59: pathToPassword needs no setting. The command that makes PEM asks for it.
#   couchbase.toml:80: typeName needs no setting. Elasticsearch has had no types since version 7.
#   couchbase.toml:85: typeName needs no setting. Elasticsearch has had no types since version 7.
#   couchbase.toml:98: typeName needs no setting. Elasticsearch has had no types since version 7.

director:
  listen: :31415
  log: {stats_interval: 1m}
x-search: &search
  urls: ['https://es1:9200', 'https://es2:9243', 'https://[::1]:9200']
  api_key: $secret{search-api-key}
  max_bytes: 10MiB
  batch_size: 1000
  timeout: 1m
  concurrency: 2
  rejection_index: rejects
  # As with the connector, equal keys from two collections are one document in an index.
  id: '{$key}'
inputs:
  - name: travel-group
    type: couchbase
    pipelines: [structure]
    properties:
      hosts: ['${SECOND_NODE:-cb2}:11207', cb1]
      management_port: 18091
      bucket: travel
      tls: {status: true, ca_name: client.pem}
      username: ${COUCHBASE_USER}
      password: $secret{couchbase-password}
      collections: [inventory.airline, inventory.route, _default._default]
      start_at: now
      group: {member_number: '${MEMBER:-1}', total_members: 3}
      compression: false
      flow_control_buffer: 16MiB
      persistence_polling_interval: 0s
      wrap_counters: true
pipelines:
  - name: structure
    processors:
      - set: {field: doc, expr: $doc}
      - keep: {field: doc}
      - set: {field: meta, expr: $meta, override: false}
  - name: index-from-key
    processors:
      - set: {field: $meta.index, expr: $collection + "." + $key}
      - grok: {field: $meta.index, patterns: ['^(?:inventory\.(?<$meta.index>[[:alpha:]]+)\.(?:.*))$']}
      - gsub: {field: $meta.index, pattern: '^[_-]', replacement: '@'}
  - name: ignore
    processors:
      - drop: {}
targets:
  - name: airlines
    type: elasticsearch
    properties:
      <<: *search
      index: airlines
      routing: '{doc.airline.id}'
      ingest_pipeline: audit
      deletes: ignore
      drops: ignore
  - name: index-from-key
    type: elasticsearch
    properties:
      <<: *search
      index: '{$meta.index}'
  - name: etc
    type: elasticsearch
    properties:
      <<: *search
      index: etc
routes:
  # The type on line 90
  - name: ignored
    inputs: [travel-group]
    if: $key startsWith `say "$${x}`
    final: true
    pipelines: [ignore]
    targets: [airlines]
  # The type on line 94
  - name: airlines
    inputs: [travel-group]
    if: $key startsWith "route_"
    final: true
    targets: [airlines]
  # The type on line 106
  - name: index-from-key
    inputs: [travel-group]
    if: $collection + "." + $key matches `^(?:inventory\.(?<index>[[:alpha:]]+)\.(?<rest>.*))$`
    final: true
    pipelines: [index-from-key]
    targets: [index-from-key]
  # The type on line 110
  - name: etc
    inputs: [travel-group]
    final: true
    targets: [etc]
