# Mirrors a MongoDB collection into Elasticsearch or OpenSearch. director reloads when you save this file.
director:
  state: /var/lib/director/state

inputs:
  - name: shop
    type: mongodb
    properties:
      uri: ${MONGO_URI:-mongodb://localhost:27017}
      namespaces: [shop.orders]

targets:
  - name: search
    type: elasticsearch
    properties:
      urls: ["${SEARCH_URL:-http://localhost:9200}"]
      # $secret{name} reads a file in the folder "secrets", beside this one.
      # username: director
      # password: $secret{search-password}

routes:
  - name: orders
    inputs: [shop]
    targets: [search]
