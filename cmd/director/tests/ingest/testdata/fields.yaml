- pipelines:
    - set: { field: f, value: 1.5 }
    - set: { field: f, value: { a: [1, "{{{g}}}"], "k{{g}}": true } }
    - set: { field: f, value: new, override: false }
    - set: { field: f.a, value: new }
    - set: { field: f.0, value: new }
    - set: { field: f.a.b.c, value: [] }
    - set: { field: h, value: "<{{g}}>" }
    - set: { field: h, value: "{{g}}", ignore_empty_value: true }
    - set: { field: "h.{{g}}_id", value: 1 }
    - remove: { field: f }
    - remove: { field: f.a }
    - remove: { field: f.0 }
    - remove: { field: [f.a, g], ignore_missing: true }
    - rename: { field: f, target_field: h }
    - rename: { field: f, target_field: g }
    - rename: { field: f, target_field: f.inner }
    - rename: { field: f.a, target_field: h.i.j, ignore_missing: true }
    - rename: { field: g, target_field: f.b }
    - append: { field: f, value: x }
    - append: { field: f, value: [1, "{{g}}"] }
    - append: { field: f, value: [x, y], allow_duplicates: false }
    - append: { field: f, value: x, allow_duplicates: false }
    - append: { field: f.a, value: { b: 1 } }
    - drop: {}
    - fail: { message: "no {{g}}" }
  documents: ['{}', '{"g":"G"}', '{"f":"x","g":"G"}', '{"f":{"a":1,"z":2},"g":7}', '{"f":["x",2],"g":"G"}']
  values: ['null', '""', '[]', '{}', '{"a":null}', '{"a":{"b":{}}}', '9007199254740993']

- pipelines:
    - dot_expander: { field: a.b }
    - dot_expander: { field: a.b.c }
    - dot_expander: { field: a.b, path: f }
  documents:
    - '{}'
    - '{"a.b":1}'
    - '{"a.b.c":1,"a":{"z":2}}'
    - '{"a.b":1,"a":{"b":2}}'
    - '{"a.b":[1,2],"a":{"b":[3]}}'
    - '{"a.b":1,"a":"text"}'
    - '{"a.b.c":null,"a":{"b":4}}'
  values: ['{"a.b":1,"c.d":2}', '"text"']

- pipelines:
    - foreach: { field: f, processor: { uppercase: { field: _ingest._value } } }
    - foreach: { field: f, ignore_missing: true, processor: { remove: { field: _ingest._value.a } } }
    - foreach: { field: f, processor: { convert: { field: _ingest._value, type: long, ignore_failure: true } } }
    - foreach: { field: f, processor: { append: { field: seen, value: x } } }
    - foreach: { field: f, processor: { foreach: { field: _ingest._value, processor: { trim: { field: _ingest._value } } } } }
  documents: ['{}']
  values: ['null', '[]', '"a"', '["a","7"]', '["a",7]', '[{"a":1,"b":2},{"a":3}]', '[{"a":1},{}]', '[[" a"],["b ","c"]]']
- pipelines: [foreach: { field: f, ignore_failure: true, processor: { uppercase: { field: _ingest._value } } }]
  values: ['["a","b"]', '["a",7,"b"]']

- pipelines:
    - convert: { field: f, type: long, ignore_failure: true }
    - - convert:
          field: f
          type: long
          tag: number
          on_failure:
            - set: { field: why, value: "{{_ingest.on_failure_processor_type}} {{_ingest.on_failure_processor_tag}}" }
      - set: { field: after, value: "[{{_ingest.on_failure_processor_type}}]" }
    - convert: { field: f, type: long, on_failure: [drop: {}] }
    - convert: { field: f, type: long, on_failure: [fail: { message: again }] }
    - convert: { field: f, type: long, on_failure: [trim: { field: f, on_failure: [set: { field: f, value: 0 }] }] }
  documents: ['{}']
  values: ['"7"', '" x "', 'true']

- differs: every path also finds a key with dots
  pipelines: [uppercase: { field: a.b }]
  documents: ['{"a.b":"x"}']
- differs: fails only after it has removed the others
  pipelines: [remove: { field: [g, f], ignore_failure: true }]
  values: ['1']
- differs: placeholders escape nothing
  pipelines: [set: { field: g, value: "{{f}}" }]
  values: ['"say \"hi\""']
