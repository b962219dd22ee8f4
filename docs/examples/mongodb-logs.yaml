# Every line of some JSON files goes into one collection.
inputs:
  - name: lines
    type: file
    properties:
      path: ${LINES_PATH:-logs/*.jsonl}
targets:
  - name: archive
    type: mongodb
    properties:
      uri: ${MONGO_URI:-mongodb://localhost:27017}
      database: observability
      collection: events
routes:
  - name: store
    inputs: [lines]
    targets: [archive]
