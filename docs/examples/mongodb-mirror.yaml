# Keeps a copy of every collection of the database shop in shop_copy, which may be on another deployment.
inputs:
  - name: shop
    type: mongodb
    properties:
      uri: ${MONGO_URI:-mongodb://localhost:27017}
      namespaces: [shop]
targets:
  - name: copy
    type: mongodb
    properties:
      uri: ${COPY_URI:-mongodb://localhost:27017}
      database: "{$database}_copy"
      collection: "{$collection}"
      exclusive: true # nothing else writes there, so a dropped collection's copy may be emptied
routes:
  - name: mirror
    inputs: [shop]
    targets: [copy]
