# Meter readings go into a time-series collection for each site, and expire after 30 days.
inputs:
  - name: lines
    type: file
    properties:
      path: ${LINES_PATH:-readings/*.jsonl}
targets:
  - name: meters
    type: mongodb
    properties:
      uri: ${MONGO_URI:-mongodb://localhost:27017}
      database: plant
      collection: "meters_{site}"
      timeseries:
        status: true
        time_field: "@timestamp"
        meta_field: device
        granularity: minutes
        expire_after_seconds: 2592000
routes:
  - name: store
    inputs: [lines]
    targets: [meters]
