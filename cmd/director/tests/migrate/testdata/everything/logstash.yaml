# Imported from logstash.conf, a config of Logstash. Relative paths start at the folder in which import ran.
# Stop Logstash and start director. What is announced meanwhile waits in the queue.
#
# NOT CARRIED OVER. Settle these before you run it:
#   logstash.conf:28: beats is an input that is not carried over; import knows only oss, and director plugin list shows
#     director's own
#   logstash.conf:32: grok uses HAPROXYTCP, whose fields get their ECS names here; define it in pattern_definitions as
#     Logstash does, or set ecs_compatibility if Logstash follows ECS too
#   logstash.conf:45: target is not carried over. Name each capture in full.
#   logstash.conf:54: grok is left out: Go's regular expressions have no lookaround; rewrite its pattern
#   logstash.conf:55: grok gives a step that is left out: unknown pattern "NO_SUCH_PATTERN"; use one of BASE10NUM,
#     BASE16FLOAT, BASE16NUM, BIND9, BIND9_CATEGORY, BIND9_DNSTYPE, BIND9_QUERYLOG, BIND9_QUERYLOGBASE,
#     BIND9_TIMESTAMP, BOOL, BRO_BOOL, BRO_CONN and others
#   logstash.conf:64: mutate converts price to a type that director lacks; use gsub, and then integer or float
#   logstash.conf:70: gsub is left out for request: Go's regular expressions have no backreferences; rewrite the
#     pattern
#   logstash.conf:87: this branch is left out, with any else after it: it has xor or nand; write it with the other
#     operators
#   logstash.conf:92: transform_key is not carried over. Do its work in further steps.
#   logstash.conf:99: target is not carried over. Each part takes the field's place, so rename it after the split.
#   logstash.conf:101: ruby is a filter that is not carried over; write it in JavaScript as a script step
#   logstash.conf:102: geoip is a filter that is not carried over; put a geoip processor in an ingest pipeline on the
#     server, and name that in the target's ingest_pipeline
#   logstash.conf:114: truststore is a Java trust store, and director reads PEM; run  keytool -list -rfc -keystore
#     trust.jks > trust.jks.pem  and import again
#   logstash.conf:115: keystore is a Java key store, and director reads PEM; run  keytool -importkeystore -srckeystore
#     client.jks -deststoretype PKCS12 -destkeystore client.jks.p12 && openssl pkcs12 -nodes -in client.jks.p12 -out
#     client.jks.pem  and import again
#   logstash.conf:134: action is not carried over, so each record replaces its document; remove it if that will do, or
#     see the target's mode
#   logstash.conf:134: doc_as_upsert is not carried over. See whether the target's mode: merge will do.
#   logstash.conf:135: proxy is not carried over. Set HTTPS_PROXY or HTTP_PROXY for director.
#   logstash.conf:148: kafka is an output that is not carried over; import knows only elasticsearch, and director
#     plugin list shows director's targets
#
# Secrets, and the file that each belongs in:
#   logstash.conf:7: secrets/oss-key-secret
#   logstash.conf:109: secrets/search-password
#   logstash.conf:127: secrets/search-header
#   logstash.conf:125: secrets/search-password-2
#
# Notes:
#   logstash.conf:26: enable_metric needs no setting. director's metrics are always on.
#   logstash.conf:33: id needs no setting. A dead letter names its pipeline and step.
#   logstash.conf:34: periodic_flush needs no setting. No step holds records back.
#   logstash.conf:35: enable_metric needs no setting. director's metrics are always on.
#   logstash.conf:46: named_captures_only needs no setting. Only named captures are kept.
#   logstash.conf:47: timeout_millis needs no setting. Go's regular expressions take linear time.
#   logstash.conf:48: timeout_scope needs no setting. Go's regular expressions take linear time.
#   logstash.conf:49: tag_on_timeout needs no setting. Go's regular expressions take linear time.
#   logstash.conf:79: tag_on_failure needs no setting. A step that fails makes a dead letter.
#   logstash.conf:91: field_split_pattern has no effect as it is set.
#   logstash.conf:91: remove_char_key has no effect as it is set.
#   logstash.conf:91: remove_char_value has no effect as it is set.
#   logstash.conf:91: value_split_pattern has no effect as it is set.
#   logstash.conf:92: allow_empty_values has no effect as it is set.
#   logstash.conf:92: default_keys has no effect as it is set.
#   logstash.conf:92: recursive has no effect as it is set.
#   logstash.conf:92: transform_value has no effect as it is set.
#   logstash.conf:96: autodetect_column_names has no effect as it is set.
#   logstash.conf:96: autogenerate_column_names has no effect as it is set.
#   logstash.conf:96: skip_empty_columns needs no setting. An empty column is always left out.
#   logstash.conf:96: skip_empty_rows needs no setting. The input passes over blank lines.
#   logstash.conf:100: all_fields has no effect as it is set.
#   logstash.conf:114: truststore_password needs no setting. The command that makes PEM asks for what it needs.
#   logstash.conf:115: keystore_password needs no setting. The command that makes PEM asks for what it needs.
#   logstash.conf:130: ilm_pattern needs no setting. What Logstash installed on the server stays in force.
#   logstash.conf:130: ilm_policy needs no setting. What Logstash installed on the server stays in force.
#   logstash.conf:130: ilm_rollover_alias has no effect as it is set.
#   logstash.conf:134: script has no effect as it is set.
#   logstash.conf:134: script_lang has no effect as it is set.
#   logstash.conf:134: script_type has no effect as it is set.
#   logstash.conf:134: scripted_upsert has no effect as it is set.
#   logstash.conf:134: upsert has no effect as it is set.
#   logstash.conf:135: parent has no effect as it is set.
#   logstash.conf:135: version has no effect as it is set.
#   logstash.conf:135: version_type has no effect as it is set.
#   logstash.conf:138: ssl_truststore_password needs no setting. The command that makes PEM asks for what it needs.
#   logstash.conf:138: ssl_truststore_type needs no setting. The command that makes PEM asks for what it needs.
#   logstash.conf:139: ssl_keystore_password needs no setting. The command that makes PEM asks for what it needs.
#   logstash.conf:139: ssl_keystore_type needs no setting. The command that makes PEM asks for what it needs.
#   logstash.conf:140: ecs_compatibility needs no setting. What Logstash installed on the server stays in force.
#   logstash.conf:140: manage_template needs no setting. What Logstash installed on the server stays in force.
#   logstash.conf:140: template needs no setting. What Logstash installed on the server stays in force.
#   logstash.conf:140: template_api needs no setting. What Logstash installed on the server stays in force.
#   logstash.conf:140: template_name needs no setting. What Logstash installed on the server stays in force.
#   logstash.conf:140: template_overwrite needs no setting. What Logstash installed on the server stays in force.
#   logstash.conf:141: resurrect_delay needs no setting. director retries for as long as an outage lasts, among the
#     nodes that answer.
#   logstash.conf:141: retry_initial_interval needs no setting. director retries for as long as an outage lasts, among
#     the nodes that answer.
#   logstash.conf:141: retry_max_interval needs no setting. director retries for as long as an outage lasts, among the
#     nodes that answer.
#   logstash.conf:141: retry_on_conflict needs no setting. director retries for as long as an outage lasts, among the
#     nodes that answer.
#   logstash.conf:142: healthcheck_path needs no setting. director retries for as long as an outage lasts, among the
#     nodes that answer.
#   logstash.conf:142: sniffing needs no setting. director retries for as long as an outage lasts, among the nodes that
#     answer.
#   logstash.conf:142: sniffing_delay needs no setting. director retries for as long as an outage lasts, among the
#     nodes that answer.
#   logstash.conf:142: validate_after_inactivity needs no setting. director retries for as long as an outage lasts,
#     among the nodes that answer.
#   logstash.conf:143: flush_size needs no setting. The target's concurrency and batch_size size its requests.
#   logstash.conf:143: idle_flush_time needs no setting. The target's concurrency and batch_size size its requests.
#   logstash.conf:143: pool_max needs no setting. The target's concurrency and batch_size size its requests.
#   logstash.conf:143: pool_max_per_route needs no setting. The target's concurrency and batch_size size its requests.
#   logstash.conf:143: workers needs no setting. The target's concurrency and batch_size size its requests.
#   logstash.conf:144: codec needs no setting. This output does not use it.
#   logstash.conf:144: document_type needs no setting. Elasticsearch has had no types since version 7.
#   logstash.conf:144: enable_metric needs no setting. director's metrics are always on.
#   logstash.conf:147: stdout needs no setting. director tap shows the records as they pass.

inputs:
  - name: web
    type: oss
    pipelines: [web-events, filters]
    properties:
      endpoint: oss-cn-hangzhou-internal.aliyuncs.com
      bucket: web-logs
      access_key_id: ${OSS_KEY_ID}
      access_key_secret: $secret{oss-key-secret}
      prefix: web/
      exclude_pattern: (?m)\.tmp$
      mns_settings:
        endpoint: 1234.mns.cn-hangzhou-internal.aliyuncs.com
        queue: web-events
        wait_seconds: 20
        poll_interval_seconds: 5
      additional_oss_settings: {secure_connection_enabled: true, max_connections_to_oss: 64}
      include_object_properties: true
      delete: true
      backup_to_bucket: web-archive
      backup_add_prefix: done/
      backup_to_dir: archive
      charset: GBK
      codec: json
pipelines:
  - name: grok-line-32
    processors:
      - grok:
          field: message
          patterns: ['%{COMBINEDAPACHELOG}', '%{ORDER_ID:order.id} %{GREEDYDATA:message}', '%{HAPROXYTCP}']
          pattern_definitions:
            COMBINEDAPACHELOG: '%{HTTPD_COMBINEDLOG}'
            HTTPD_COMBINEDLOG: '%{HTTPD_COMMONLOG} %{QS:referrer} %{QS:agent}'
            HTTPD_COMMONLOG: '%{IPORHOST:clientip} %{NOTSPACE:ident} %{NOTSPACE:auth} \[%{HTTPDATE:timestamp}\] "(?:%{WORD:verb} %{NOTSPACE:request}(?: HTTP/%{NUMBER:httpversion})?|%{DATA:rawrequest})" (?:-|%{NUMBER:response}) (?:-|%{NUMBER:bytes})'
            ORDER_ID: ORD-[[:xdigit:]]{4}
            QS: '"(?:\\.|[^\\"])*"|''(?:\\.|[^\\''])*'''
      - remove: {if: order.id == "", field: order.id}
      - remove: {if: message == "", field: message}
      - remove: {if: rawrequest == "", field: rawrequest}
      - remove: {field: [ident, auth], ignore_missing: true}
      - append: {field: tags, value: [parsed]}
      - set: {if: type(tags) == "array", field: tags, expr: 'filter(tags, # != "oss")'}
  - name: date-line-56
    processors:
      - date:
          field: timestamp
          formats: ['dd/MMM/yyyy:HH:mm:ss [XXX][XX][X]', ISO8601]
          target_field: '@timestamp'
          timezone: Asia/Shanghai
          locale: en
      - date: {field: '@timestamp', formats: ISO8601, target_field: '@timestamp', description: Writes it in UTC}
  - name: if-line-63
    processors:
      # mutate, line 64
      - set: {if: user == nil && "user" in $doc, field: user, value: nobody}
      - rename: {field: clientip, target_field: client.ip, ignore_missing: true, override: true}
      - set: {if: verb != nil, field: verb, value: '{{verb}}!'}
      - date: {target_field: $meta.text_2, field: '@timestamp', formats: ISO8601, output_format: yyyy-MM-dd}
      - set: {field: day, value: '{{$meta.text_2}}'}
      - convert: {field: bytes, type: long, ignore_missing: true}
      - gsub: {field: request, pattern: /(\d+), ignore_missing: true, replacement: /\$$1}
      - uppercase: {field: verb, ignore_missing: true}
      - set: {if: len(user) > 0, field: user, expr: 'upper(user[:1]) + lower(user[1:])'}
      - lowercase: {field: agent, ignore_missing: true}
      - trim: {field: agent, ignore_missing: true}
      - split: {if: type(path) == "string", field: path, separator: /}
      - join: {if: type(path) == "array", field: path, separator: .}
      - append: {if: path != nil, field: all, copy_from: path}
      - set: {if: verb != nil, field: $meta.key_, copy_from: verb}
      - set: {field: $meta.text_3, expr: '"{{braces}} $$secret{x}"'}
      - append: {if: note != nil, field: note, value: '{{$meta.text_3}}'}
      - set: {field: note, value: '{{$meta.text_3}}', override: false}
  - name: if-line-84
    processors:
      # json, line 85
      - json:
          field: payload
          target_field: data
          allow_duplicate_keys: true
          if: payload != nil
          ignore_failure: true
  - name: kv-line-88
    processors:
      - gsub:
          field: query
          target_field: $meta.pairs_4
          pattern: ([^&?=]+) *[=] *(?:"([^"]+)"|'([^']+)'|([^&?]+))|(?s:.)
          replacement: "$1\x1F$2$3$4\x1E"
      - gsub: {field: $meta.pairs_4, pattern: '(^|\x1e)(?:\x1f\x1e)+', replacement: $1}
      - kv:
          if: $meta.pairs_4 != ""
          field: $meta.pairs_4
          field_split: \x1e
          value_split: \x1f
          target_field: params
          prefix: q_
          include_keys: [a, b]
          exclude_keys: [c]
          trim_key: ' '
          trim_value: <>
  - name: csv-line-94
    processors:
      - csv: {field: row, target_fields: [cells.n, cells.name], separator: ;, quote: ''''}
      - drop: {if: cells.n == "n" && cells.name == "name"}
      - convert: {field: cells.n, type: long, ignore_missing: true, ignore_failure: true}
  - name: dissect-line-98
    processors:
      - dissect: {field: line, pattern: '%{at} %{+at} [%{log.level}] %{n}', append_separator: ' '}
      - convert: {field: n, type: long, ignore_missing: true}
  - name: urldecode-line-100
    processors:
      - gsub:
          field: request
          pattern: \+
          replacement: '%2B'
          description: Logstash leaves a plus as it is
          ignore_missing: true
      - urldecode: {field: request, ignore_missing: true}
  - name: filters
    processors:
      # grok, line 32
      - pipeline:
          name: grok-line-32
          on_failure: [{append: {field: tags, value: [unparsed], allow_duplicates: false}}]
      # date, line 56
      - pipeline: {name: date-line-56, if: timestamp != nil, ignore_failure: true}
      # if, line 63
      - set:
          field: $meta.branch_1
          expr: '(type == "web" && response matches "(?m)^5") ? 1 : ("debug" in tags) ? 2 : 3'
      - pipeline: {name: if-line-63, if: $meta.branch_1 == 1}
      # drop, line 83
      - drop: {if: $meta.branch_1 == 2}
      - pipeline: {name: if-line-84, if: $meta.branch_1 == 3}
      # kv, line 88
      - pipeline:
          name: kv-line-88
          if: query != nil
          on_failure: [{append: {field: tags, value: [no_pairs], allow_duplicates: false}}]
      # csv, line 94
      - pipeline:
          name: csv-line-94
          if: row != nil
          on_failure: [{append: {field: tags, value: [_csvparsefailure], allow_duplicates: false}}]
      # dissect, line 98
      - pipeline:
          name: dissect-line-98
          on_failure: [{append: {field: tags, value: [odd], allow_duplicates: false}}]
      # split, line 99
      - split: {if: type(items) == "string", field: items, separator: '(?:,)+'}
      - unwind: {if: type(items) == "array", field: items}
      # urldecode, line 100
      - pipeline:
          name: urldecode-line-100
          on_failure: [{append: {field: tags, value: [undecoded], allow_duplicates: false}}]
  - name: web-events
    processors:
      - date:
          field: '@timestamp'
          formats: ISO8601
          ignore_missing: true
          on_failure:
            - rename: {field: '@timestamp', target_field: _@timestamp, override: true}
            - set: {field: '@timestamp', copy_from: $time}
            - append: {field: tags, value: _timestampparsefailure}
      - set: {field: '@timestamp', copy_from: $time, override: false}
      - set: {field: '@version', value: "1", override: false}
      - set: {field: type, value: web, override: false}
      - append: {if: object != nil, field: object, value: '{{$meta.key}}'}
      - set: {field: object, value: '{{$meta.key}}', override: false}
      - append: {field: tags, value: [oss]}
  - name: search-address
    processors:
      - set: {field: data_stream.type, value: logs, override: false}
      - set: {field: data_stream.dataset, value: web, override: false}
      - set: {field: data_stream.namespace, value: unparsed, override: false}
  - name: search-2-address
    processors:
      - set: {field: $meta.text_5, expr: '"-{v2}-"'}
targets:
  - name: search
    type: elasticsearch
    pipelines: [search-address]
    properties:
      username: elastic
      password: $secret{search-password}
      tls: {ca_name: client.pem, verify: false}
      compress: true
      data_stream: true
      index: '{data_stream.type}-{data_stream.dataset}-{data_stream.namespace}'
      cloud_id: logs:ZXhhbXBsZS5jb20kYWJjJGRlZg==
  - name: search-2
    type: elasticsearch
    pipelines: [search-2-address]
    properties:
      urls: ['https://es1:9200/search', 'https://${SECOND_NODE:-es2}:9243/search']
      headers: {X-Token: '$secret{search-header}'}
      tls: {ca_name: client.pem, cert_name: client.pem, key_name: client.pem}
      compress: true
      index: '{type}{$meta.text_5}{@timestamp:%Y.%m.%d}'
      id: '{order.id}'
      routing: '{user}'
      ingest_pipeline: enrich
      username: writer
      password: $secret{search-password-2}
      timeout: 90
routes:
  # The output on line 107
  - name: search
    inputs: [web]
    if: '"unparsed" in tags'
    targets: [search]
  # The output on line 119
  - name: search-2
    inputs: [web]
    if: '!("unparsed" in tags) && (type in ["web", "app"] || (retry ?? false) != false)'
    targets: [search-2]
