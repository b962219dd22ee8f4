# Mirrors a MongoDB collection into Elasticsearch or OpenSearch.
#
#   director lint    finds mistakes, with no network
#   director test    runs the tests at the end of this file
#   director check   connects, and names what is missing
#   director run     copies, follows, and reloads when you save this file
#
# For completion in an editor, run `director schema > director.schema.json` and add this as the first line:
#   # yaml-language-server: $schema=director.schema.json

inputs:
  - name: shop
    type: mongodb
    properties:
      # ${NAME:-default} reads the environment. The server must be a replica set; one member is enough.
      uri: ${MONGO_URI:-mongodb://localhost:27017}
      # Also a whole database, a glob such as shop.log_*, or a /regular expression/.
      namespaces: [shop.orders]

pipelines:
  - name: clean
    processors:
      # A document that becomes a draft is removed from the index.
      - drop: { if: status == "draft" }
      - remove: { field: customer.token, ignore_missing: true }

targets:
  - name: search
    type: elasticsearch
    properties:
      urls: ["${SEARCH_URL:-http://localhost:9200}"]
      # $secret{name} reads a file in the folder "secrets", beside this one.
      # username: director
      # password: $secret{search-password}
      index: "{$namespace}"

routes:
  - name: orders
    inputs: [shop]
    pipelines: [clean]
    targets: [search]

tests:
  - name: tokens stay out, and a draft leaves the index
    input: shop
    records:
      - { op: insert, body: { _id: 1, status: paid, customer: { token: abc } } }
      - { op: update, body: { _id: 1, status: draft } }
    expect:
      search:
        - { op: insert, container: shop.orders, id: 1, body: { _id: 1, status: paid, customer: {} } }
        - { op: delete, id: 1 }
