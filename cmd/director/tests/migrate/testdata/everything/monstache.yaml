# Imported from monstache.toml, a config of Monstache. Relative paths start at the folder in which import ran.
# Stop Monstache and start director.
# Then run director verify. It counts the older documents of the input with copy: false as missing, so narrow that
# input's namespaces to what should be indexed before you add --repair, which mends what Monstache missed.
#
# NOT CARRIED OVER. Settle these before you run it:
#   monstache.toml:46: mapper-plugin-path is not carried over. Do the plugin's work in steps or a script, or port it to
#     a processor plugin, which director plugin new starts.
#   monstache.toml:70: dropped-collections also keeps the documents of a dropped database, which Monstache removes; set
#     dropped-databases = false if that will do
#   monstache.toml:101: resume-stratgy is not an option that import knows; did you mean "resume-strategy"?
#
# Secrets, and the file that each belongs in:
#   monstache.toml:126: secrets/aws-key-id
#   monstache.toml:127: secrets/aws-secret-key
#   monstache.toml:1: secrets/mongodb-uri
#   monstache.toml:1: secrets/state-uri
#
# Notes:
#   monstache.toml:4: mongo-config-url needs no setting. director reads change streams, so uri names the mongos of a
#     sharded cluster.
#   monstache.toml:5: mongo-oplog-database-name needs no setting. director reads change streams, so uri names the
#     mongos of a sharded cluster.
#   monstache.toml:6: mongo-oplog-collection-name needs no setting. director reads change streams, so uri names the
#     mongos of a sharded cluster.
#   monstache.toml:7: enable-oplog needs no setting. director reads change streams, so uri names the mongos of a
#     sharded cluster.
#   monstache.toml:13: direct-read-dynamic-include-regex has no effect as it is set.
#   monstache.toml:14: direct-read-dynamic-exclude-regex has no effect as it is set.
#   monstache.toml:17: direct-read-split-max needs no setting. The input's copy_concurrency limits the queries of a
#     copy.
#   monstache.toml:18: direct-read-bounded needs no setting. A copy reads short pages beside the stream, and its
#     progress is stored.
#   monstache.toml:19: direct-read-no-timeout needs no setting. A copy reads short pages beside the stream, and its
#     progress is stored.
#   monstache.toml:20: direct-read-stateful needs no setting. A copy reads short pages beside the stream, and its
#     progress is stored.
#   monstache.toml:25: file-downloaders needs no setting. Files are read with their batch.
#   monstache.toml:26: file-highlighting needs no setting. It has no effect in Monstache 6 either; the index's mapping
#     decides.
#   monstache.toml:31: resume-strategy needs no setting. A take-over reads both timestamps and tokens.
#   monstache.toml:32: resume-write-unsafe needs no setting. A position is stored only when all before it is confirmed.
#   monstache.toml:37: workers gives no shards, since a script or relate may join documents. One director works, and
#     the others stand by.
#   monstache.toml:38: worker needs no setting. The directors of a cluster share the work by themselves, and all run
#     this config.
#   monstache.toml:40: routing-namespaces needs no setting. director remembers where it wrote each document.
#   monstache.toml:41: delete-index-pattern needs no setting. director remembers where it wrote each document.
#   monstache.toml:42: disable-delete-protection needs no setting. director remembers where it wrote each document.
#   monstache.toml:43: pipe-allow-disk needs no setting. Aggregations may always use the disk.
#   monstache.toml:44: relate-buffer needs no setting. Related documents wait in a stored backlog, which skips none.
#   monstache.toml:45: relate-threads needs no setting. Related documents wait in a stored backlog, which skips none.
#   monstache.toml:47: post-processors needs no setting. A processor plugin gets whole batches.
#   monstache.toml:59: elasticsearch-max-seconds needs no setting. A write is sent as soon as the one before it is
#     done.
#   monstache.toml:60: elasticsearch-version needs no setting. The requests are the same for every version from 7.
#   monstache.toml:61: elasticsearch-retry needs no setting. director retries for as long as an outage lasts, and a
#     rejected document becomes a dead letter.
#   monstache.toml:62: elasticsearch-healthcheck-timeout needs no setting. director retries for as long as an outage
#     lasts, and a rejected document becomes a dead letter.
#   monstache.toml:63: elasticsearch-healthcheck-timeout-startup needs no setting. director retries for as long as an
#     outage lasts, and a rejected document becomes a dead letter.
#   monstache.toml:65: enable-easy-json needs no setting. BSON always becomes JSON in one pass.
#   monstache.toml:66: fail-fast needs no setting. director retries for as long as an outage lasts, and a rejected
#     document becomes a dead letter.
#   monstache.toml:74: prune-invalid-json needs no setting. A value that JSON lacks always becomes null.
#   monstache.toml:95: index-stats now indexes director's own figures, which have other fields than Monstache's.
#   monstache.toml:97: exit-after-direct-reads needs no setting. It is a flag here: director run --once.
#   monstache.toml:98: print-config needs no setting. It is a command here: director config.
#   monstache.toml:99: tpl has no effect as it is set.
#   monstache.toml:100: env-delimiter has no effect as it is set.
#   monstache.toml:105: timeout needs no setting. Timeouts are options of uri, and what fails is retried.
#   monstache.toml:106: read-timeout needs no setting. Timeouts are options of uri, and what fails is retried.
#   monstache.toml:107: write-timeout needs no setting. Timeouts are options of uri, and what fails is retried.
#   monstache.toml:109: mongo-session-settings needs no setting. Timeouts are options of uri, and what fails is
#     retried.
#   monstache.toml:116: gtm-settings needs no setting. Batches size themselves.
#   monstache.toml:128: profile has no effect as it is set.
#   monstache.toml:129: credentials-file has no effect as it is set.
#   monstache.toml:130: watch-credentials needs no setting. Credentials are read again by themselves.
#   monstache.toml:131: credentials-watch-dir needs no setting. Credentials are read again by themselves.
#   monstache.toml:132: force-expire needs no setting. Credentials are read again by themselves.
#   monstache.toml:146: localtime needs no setting. Old log files are named in UTC.
#   monstache.toml:151: pipeline needs no setting. Monstache 6.7.17 ignores it. If yours does not, set the target's
#     ingest_pipeline.
#   monstache.toml:152: type needs no setting. Elasticsearch has had no types since version 7.
#   monstache.toml:160: routing needs no setting. director remembers where it wrote each document.
#   monstache.toml:174: routing needs no setting. director remembers where it wrote each document.
#   monstache.toml:182: routing needs no setting. director remembers where it wrote each document.
#   monstache.toml:198: match-field-type needs no setting. A value is looked for as text, as a number and as an
#     ObjectId.
#   monstache.toml:199: dot-notation needs no setting. A dotted name is always a path.

director:
  # mongo-url, with Monstache's own database as its path
  state: $secret{state-uri}
  listen: 127.0.0.1:8080
  log:
    level: debug
    file: log/info.log
    gelf: udp://graylog:12201
    max_size: 100MiB
    max_age: 14d
    max_files: 3
    compress: true
  pprof: true
x-search: &search
  urls: ['https://es1:9200', 'https://es2:9200']
  tls: {ca_name: client.pem, cert_name: client.pem, key_name: client.pem}
  concurrency: 8
  max_bytes: 8000000
  timeout: 90
  compress: true
  aws:
    region: eu-west-1
    access_key_id: $secret{aws-key-id}
    secret_access_key: $secret{aws-secret-key}
inputs:
  - name: mongodb
    type: mongodb
    pipelines: [documents]
    properties:
      uri: $secret{mongodb-uri}
      namespaces: [shop.orders, shop.product_view, shop.fs.files]
      start_at: "7301444403200000000"
      relate:
        - from: shop.brands
          foreign_field: _id
          namespace: shop.product_view
          local_field: brand.id
          max_depth: 2
      aggregate:
        - namespaces: [shop.orders]
          stages:
            - $match:
                placed: {$gte: {$date: "2020-01-01T00:00:00.000Z"}}
                note: {$regularExpression: {pattern: '^a\$\{', options: i}}
                tags: []
                extra: {}
          stream: []
      cluster_time: true
      gridfs: {namespaces: [shop.fs.files], max_size: 10485760}
      # Starts an hour before Monstache's saved position, or afresh if there is none.
      take_over: {from: monstache, cluster_name: east, workers: [a, b], resume_name: shop, database: sync}
      tls: {ca_name: client.pem, verify: false, status: true}
      copy_concurrency: 3
  # Monstache follows these too, and does not copy them.
  - name: changes
    type: mongodb
    pipelines: [changes-namespaces, documents]
    properties:
      uri: $secret{mongodb-uri}
      namespaces: [shop, crm.people]
      exclude:
        - '*.*.chunks'
        - '*.*system.*'
        - shop.orders
        - shop.product_view
        - shop.fs.files
        - shop.brands
        - /\.tmp_/
      copy: false
      start_at: "7301444403200000000"
      aggregate: [{namespaces: [crm.people], stream: [{$project: {fullDocument.salary: 0}}]}]
      cluster_time: true
      # Starts an hour before Monstache's saved position, or afresh if there is none.
      take_over: {from: monstache, cluster_name: east, workers: [a, b], resume_name: shop, database: sync}
      tls: {ca_name: client.pem, verify: false, status: true}
      copy_concurrency: 3
  - name: stats
    type: stats
    properties:
      every: 1m
pipelines:
  - name: documents
    processors:
      - drop: {if: $op == "drop" && (!($namespace matches `^shop\.`) || $namespace matches "orders$")}
      - script:
          path: pass.js
          mode: filter
          # As in Monstache. Remove this to delete a document that stops passing.
          rejected: keep
      - script:
          if: $namespace == "crm.people"
          source: |
            module.exports = function (doc) { return doc.active; }
          mode: filter
          # As in Monstache. Remove this to delete a document that stops passing.
          rejected: keep
      - script: {path: pass.js}
      - script:
          if: $namespace == "shop.orders"
          source: |
            module.exports = function (doc) {
            	doc.note = "$${price} $$secret{x} {{doc}}"; // stays text
            	doc._meta_monstache = { routing: doc.customer };
            	return doc;
            }
      - set: {field: ts, copy_from: $meta.cluster_time}
      - set: {field: changed, expr: '$time.Format("2006-01-02T15:04:05Z")'}
  - name: changes-namespaces
    processors:
      - drop: {if: (!($namespace matches `^(shop|crm)\.`)) && !($namespace == "crm.people")}
  - name: time-machine
    processors:
      - set:
          field: $meta.index
          expr: '"history." + ($meta.address.index ?? ($namespace == "shop.orders" ? "orders" : $namespace)) + "." + $time.Format("2006-Jan")'
targets:
  - name: time-machine
    type: elasticsearch
    pipelines: [time-machine]
    properties:
      <<: *search
      mode: history
      index: '{$meta.index}'
      id: '{$sorted_key}'
      routing: '{$sorted_key}'
  - name: crm.people
    type: elasticsearch
    properties:
      <<: *search
      index: '{$namespace}'
      id: '{$sorted_key}'
      mode: merge
      deletes: ignore
      drops: ignore
      patches: true
      patches_field: changes
  - name: shop.fs.files
    type: elasticsearch
    properties:
      <<: *search
      index: '{$namespace}'
      id: '{$sorted_key}'
      deletes: ignore
      drops: ignore
      ingest_pipeline: attachment
      ingest_processors: [{attachment: {field: file}}]
  - name: orders
    type: elasticsearch
    properties:
      <<: *search
      index: orders
      id: '{$sorted_key}'
      mode: merge
      deletes: ignore
      drops: ignore
  - name: products
    type: elasticsearch
    properties:
      <<: *search
      index: products
      id: '{$sorted_key}'
      mode: merge
      deletes: ignore
      drops: ignore
  - name: search
    type: elasticsearch
    properties:
      <<: *search
      index: '{$namespace}'
      id: '{$sorted_key}'
      mode: merge
      deletes: ignore
      drops: ignore
  - name: stats
    type: elasticsearch
    properties:
      <<: *search
      index: sync.stats.{$time:%Y-%m}
routes:
  - name: time-machine
    inputs: [mongodb, changes]
    if: $namespace == "shop.orders" && $op in ["copy", "insert", "update"]
    targets: [time-machine]
  - name: crm.people
    inputs: [mongodb, changes]
    if: $namespace == "crm.people"
    final: true
    targets: [crm.people]
  - name: shop.fs.files
    inputs: [mongodb, changes]
    if: $namespace == "shop.fs.files"
    final: true
    targets: [shop.fs.files]
  - name: orders
    inputs: [mongodb, changes]
    if: $namespace == "shop.orders"
    final: true
    targets: [orders]
  - name: products
    inputs: [mongodb, changes]
    if: $namespace == "shop.product_view"
    final: true
    targets: [products]
  - name: others
    inputs: [mongodb, changes]
    targets: [search]
  - name: stats
    inputs: [stats]
    targets: [stats]
