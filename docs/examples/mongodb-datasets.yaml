# Each dataset gets its own collection. Lines that name none are gathered in events_unsorted.
inputs:
  - name: lines
    type: file
    properties:
      path: ${LINES_PATH:-logs/*.jsonl}
targets:
  - name: by-dataset
    type: mongodb
    properties:
      uri: ${MONGO_URI:-mongodb://localhost:27017}
      database: observability
      collection: "events_{event.dataset}"
      collection_missing_field: fallback
      collection_fallback: events_unsorted
routes:
  - name: store
    inputs: [lines]
    targets: [by-dataset]
