- pipelines:
    - convert: { field: f, type: integer }
    - convert: { field: f, type: long, target_field: g }
    - convert: { field: f, type: float }
    - convert: { field: f, type: double, ignore_missing: true }
    - convert: { field: f, type: boolean }
    - convert: { field: f, type: string }
    - convert: { field: f, type: auto }
    - convert: { field: f, type: ip }
  documents: ['{}']
  values:
    ['null', '""', '"7"', '"+7"', '"-007"', '" 7"', '"0x1F"', '"-0x1F"', '"1_000"', '"2147483648"', '"9223372036854775808"',
     '"0.1"', '"1e3"', '".5"', '"1.23456789012"', '"TRUE"', '"false"', '"yes"', '7', '7.0', '2.5', 'true', '[]', '["1","2"]',
     '["1","x"]', '"10.0.0.1"', '"10.0.0.256"', '"2001:db8::1"']
- differs: are not numbers
  pipelines: [convert: { field: f, type: double }]
  values: ['"NaN"', '"Infinity"', '"1f"']
- differs: gives JSON for an object
  pipelines: [convert: { field: f, type: string }]
  values: ['{"a":1}', '12345678.5']

- pipelines:
    - bytes: { field: f }
    - bytes: { field: f, target_field: g, ignore_missing: true }
  documents: ['{}']
  values:
    ['null', '""', '"0"', '"-1"', '"7"', '"7b"', '"1kb"', '"1K"', '" 2 MB "', '"3gb"', '"1tb"', '"1pb"', '"8192pb"', '"-2kb"',
     '"1.5b"', '"kb"', '"1 lightyear"', '7', '["1kb","2m"]']
- differs: A fraction is allowed
  pipelines: [bytes: { field: f }]
  values: ['"1.5kb"']

- pipelines:
    - join: { field: f, separator: "-" }
    - join: { field: f, separator: "", target_field: g }
  documents: ['{}']
  values: ['null', '"a"', '[]', '["a"]', '["a",1,2.5,true]', '["a",null]']
- differs: is written as JSON
  pipelines: [join: { field: f, separator: "-" }]
  values: ['[{"a":1},[1,2]]']

- pipelines:
    - sort: { field: f }
    - sort: { field: f, order: desc, target_field: g }
  documents: ['{}']
  values: ['null', '"a"', '[3,10,-1]', '[2.5,0.5]', '["b","B","é","10","9"]', '[true,false,true]', '[1,"a"]', '[1,null]', '[{},{}]']
- differs: Whole numbers and fractions can stand in one array
  pipelines: [sort: { field: f }]
  values: ['[2,1.5]']

- pipelines:
    - date: { field: f, formats: [ISO8601] }
    - date: { field: f, formats: [ISO8601], timezone: Europe/Oslo, target_field: f }
    - date: { field: f, formats: [ISO8601], timezone: "-03:30", output_format: "EEE, d MMM yy D hh:mm a SSSSSS X x Z 'o''clock'" }
    - date: { field: f, formats: [ISO8601], output_format: epoch_millis }
  documents: ['{}']
  values:
    ['null', '""', '"2026"', '"2026-07"', '"2026-07-04"', '"2026-07-04T09"', '"2026-07-04T09:05"', '"2026-07-04T00:05:06Z"',
     '"2026-07-04T09:05:06.123456789+02:00"', '"2026-07-04T09:05:06,5-0130"', '"2026-07-04T09:05:06+01"', '"2026-07-04 09:05:06"',
     '"2026-02-30"', '"2026-13-01"', '"2026-03-29T02:30:00"', '"2026-10-25T02:30:00"', '"2026-07-04T25:00:00"', '"soon"', 'true']
- pipelines:
    - date: { field: f, formats: [UNIX] }
    - date: { field: f, formats: [UNIX_MS], timezone: Asia/Kolkata }
    - date: { field: f, formats: [TAI64N, UNIX_MS] }
  values: ['1783155906', '"1783155906"', '"1783155906.25"', '-5', '0', '"@400000006a48ccc20ee6b280"', '"x"', '[1]']
- pipelines:
    - date:
        field: f
        locale: en
        formats:
          - "dd/MMM/yyyy:HH:mm:ss Z"
          - "yyyy-MM-dd HH:mm:ss[.SSS][XXX]"
          - "yyyyMMddHHmmss"
          - "M/d/yy h:mm a"
          - "EEE MMM dd HH:mm:ss zzz yyyy"
          - "MMM d HH:mm:ss"
          - "MMMM d, uuuu"
  values:
    ['"04/Jul/2026:09:05:06 +0200"', '"04/jul/2026:09:05:06 +0200"', '"4/Jul/2026:09:05:06 +0200"', '"2026-07-04 09:05:06"',
     '"2026-07-04 09:05:06.120Z"', '"2026-07-04 09:05:06.12"', '"2026-07-04 09:05:06-08:00"', '"20260704090506"', '"7/4/26 12:05 AM"',
     '"12/24/99 1:05 PM"', '"7/4/26 13:05 PM"', '"Sat Jul 04 09:05:06 UTC 2026"',
     '"Sun Jul 04 09:05:06 UTC 2026"', '"Jul 4 09:05:06"', '"September 30, 2026"', '"September 31, 2026"']
- pipelines: [date: { field: f, formats: [ISO8601], timezone: "{{zone}}" }]
  documents: ['{"f":"2026-07-04","zone":"Asia/Tokyo"}', '{"f":"2026-07-04","zone":"Moon/Base"}']
- pipelines: [date: { field: f, formats: ["yyyy-MM-dd HH:mm"], timezone: America/New_York }]
  values: ['"2026-07-04 09:05"', '"2026-03-08 02:30"', '"2026-11-01 01:30"']
- differs: OpenSearch lets `timezone` replace it
  pipelines: [date: { field: f, formats: ["yyyy-MM-dd HH:mm Z"], timezone: America/New_York }]
  values: ['"2026-07-04 09:05 +0200"']
- differs: four letters always spell one out
  pipelines: [date: { field: f, formats: [ISO8601], output_format: EEEE MMMM }]
  values: ['"2026-07-04"']
- differs: keeps its own offset
  pipelines: [date: { field: f, formats: ["MMM d HH:mm Z"] }]
  values: ['"Jul 4 09:05 +0200"']
