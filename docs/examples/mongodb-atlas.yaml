# A hosted cluster. mongodb+srv:// turns on TLS, and the password comes from the file secrets/mongodb-password.
inputs:
  - name: lines
    type: file
    properties:
      path: ${LINES_PATH:-logs/*.jsonl}
targets:
  - name: hosted
    type: mongodb
    properties:
      uri: ${MONGO_URI:-mongodb+srv://cluster.example.net}
      username: shipper
      password: $secret{mongodb-password}
      database: observability
      collection: events
routes:
  - name: store
    inputs: [lines]
    targets: [hosted]
