- pipelines:
    - lowercase: { field: f }
    - uppercase: { field: f, target_field: g.h }
    - trim: { field: f, ignore_missing: true }
    - urldecode: { field: f }
    - gsub: { field: f, pattern: '\s+', replacement: _ }
    - gsub: { field: f, pattern: '(?<first>[a-z])([a-z])', replacement: '$2x${first}\$$10' }
    - gsub: { field: f, pattern: '^|$', replacement: "'" }
  documents: ['{}']
  values:
    ['null', '""', '"MiXed Case"', '"Straße ΟΔΟΣ İ"', '" \t padded\u00a0\u0001"', '"a+b%20%C3%A9"', '"100%"', '"%zz"', '"%ff"',
     '7', 'true', '{}', '[]', '["Ab "," cD"]', '["a",1]', '["a",null]']
- differs: An empty match right after another match
  pipelines: [gsub: { field: f, pattern: 'a*', replacement: "-" }]
  values: ['"baac"']

- pipelines:
    - split: { field: f, separator: "," }
    - split: { field: f, separator: ",", preserve_trailing: true, target_field: g }
    - split: { field: f, separator: '\s*[,;]\s*', ignore_missing: true }
    - split: { field: f, separator: '\.' }
    - split: { field: f, separator: '' }
  documents: ['{}']
  values: ['null', '""', '"a"', '","', '",a,,b,,"', '"a ; b,c"', '"1.2.3"', '7', '["a,b"]']

- pipelines: [html_strip: { field: f }]
  documents: ['{}']
  values:
    ['null', '7', '"plain &amp; simple"', '"1 < 2 and 3 > 2"', '"<p>Tea &amp; <B>cake</B></p>"', '"a<br>b<br/>c"',
     '"a<!-- note -->b"', '"a<script>if (x<y) {}</script>b<style>p{}</style>c"', '"<a href=\"x>y\">link</a>&nbsp;&#233;&lt;"',
     '"<!DOCTYPE html><title>T</title><ul><li>1</li></ul>"', '"a<![CDATA[b]]>c"', '["<i>a</i>","b"]']

- pipelines:
    - json: { field: f }
    - json: { field: f, target_field: g }
    - json: { field: f, add_to_root: true }
  documents: ['{}', '{"f":"{\"a\":{\"b\":1}}","a":{"c":2}}']
  values:
    ['"{\"a\": [1, 2.5, null], \"b\": {\"c\": \"é\"}}"', '"[1]"', '"\"text\""', '"7"', '"true"', '"null"', '"{broken"', '"word"',
     '"{\"a\":1,\"a\":2}"', '7', 'true']
- differs: exactly one JSON value
  pipelines: [json: { field: f }]
  values: ['"7 days"', '"{/* note */}"', '""']
- differs: A null field counts as missing
  pipelines: [json: { field: f }]
  values: ['null', '{"a":1}']

- pipelines:
    - kv: { field: f, field_split: " ", value_split: "=" }
    - kv: { field: f, field_split: '[ ;]+', value_split: '[=:]', target_field: g, prefix: p_, ignore_missing: true }
    - kv: { field: f, field_split: " ", value_split: "=", include_keys: [a, b], exclude_keys: [b] }
    - kv: { field: f, field_split: ";", value_split: "=", trim_key: " ", trim_value: ' x-z', strip_brackets: true }
  documents: ['{}', '{"f":"a=1","a":0}']
  values:
    ['null', '""', '7', '"a=1 b=2 c=3"', '"a=1 a=2 a=3"', '"a=b=c"', '"a= b=2 "', '"a=1  b=2"', '"a:1;b:2"', '"a.b=1 a.c=2"',
     '"a=1 a.b=2"', '" a =[one]; b=\"two\";c=xy3z"', '"=1"', '"lonely"']

- pipelines:
    - csv: { field: f, target_fields: [a, b.c, d] }
    - csv: { field: f, target_fields: [a, b, d], trim: true, empty_value: none, ignore_missing: true }
    - csv: { field: f, target_fields: [a, b], separator: ";", quote: "'" }
  documents: ['{}']
  values:
    ['null', '""', '7', '"1"', '"1,2,3"', '"1,2,3,4"', '",,3"', '" 1 , 2 ,3"', '"\"a,b\",\"say \"\"hi\"\"\",\"\""', '" \"a\" ,b"',
     '"\"open"', '"a\"b,c"', '"\"a\"b"', '"a\nb"', '"\"a\nb\",c"', "\"'x;y';z\""]
- differs: apply to the last column
  pipelines: [csv: { field: f, target_fields: [a, b], trim: true, empty_value: none }]
  values: ['"1,"', '"1,2 "']

- pipelines:
    - dissect: { field: f, pattern: "%{a} %{b.c} %{d}" }
    - dissect: { field: f, pattern: "[%{a}] %{}: %{?note} %{d}.", ignore_missing: true }
    - dissect: { field: f, pattern: "%{a->} %{b}" }
    - dissect: { field: f, pattern: "%{+a/2} %{+a/3} %{+a/1}", append_separator: "-" }
    - dissect: { field: f, pattern: "%{a} %{+a} %{+a}" }
    - dissect: { field: f, pattern: "%{*k} %{&k} %{rest}" }
  documents: ['{}']
  values: ['null', '""', '7', '"one"', '"one two"', '"one two thrée four"', '"one  three"', '"one two "', '"[x] y: z end. more"']
- differs: starts with a repeat of the text before it
  pipelines: [dissect: { field: f, pattern: "%{a} %{b}" }]
  values: ['"one  two"']

- pipelines:
    - grok: { field: f, patterns: ["%{IP:client.ip} %{WORD:verb} %{URIPATHPARAM:path} %{NUMBER:size:int} %{NUMBER:took:float}"] }
    - grok: { field: f, patterns: ["^%{TIMESTAMP_ISO8601:@timestamp} %{LOGLEVEL:level}%{SPACE}%{GREEDYDATA:f}$"], ignore_missing: true }
    - grok: { field: f, patterns: ["%{PET:pet}", "(?<word>[a-z]+)"], pattern_definitions: { PET: "cat|dog" } }
    - grok: { field: f, patterns: ["^(?:%{INT:n:long}|%{WORD:n})(?: %{WORD:flag:boolean})?$"] }
    - - grok: { field: f, patterns: ["^%{INT:n}$", "^%{WORD:w}$"], trace_match: true }
      - set: { field: which, value: "{{_ingest._grok_match_index}}" }
  documents: ['{}']
  values:
    ['null', '""', '7', '"10.0.0.7 GET /a/b.html?x=1 512 0.043"', '"2001:db8::1 GET / 1 2"', '"10.0.0.7 GET /a/ 1.5 2"',
     '"2026-07-04T09:05:06.120Z WARN disk is full"', '"2026-07-04 09:05:06 info"', '"x\n2026-07-04T09:05:06Z ERROR one\ntwo"',
     '"dog"', '"a dog"', '"42"', '"42 true"', '"!"']
