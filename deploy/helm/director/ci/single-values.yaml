# One replica, with its state on a volume.
image: { repository: registry.example.com/director, tag: latest }
config: |
  inputs:
    - name: shop
      type: mongodb
      properties:
        uri: mongodb://mongodb:27017
        namespaces: [shop.orders]
  pipelines:
    - name: clean
      processors:
        - script: { path: clean.js }
  targets:
    - name: search
      type: elasticsearch
      properties:
        urls: [http://search:9200]
  routes:
    - { name: orders, inputs: [shop], pipelines: [clean], targets: [search] }
files:
  clean.js: |
    module.exports = function (doc) { return _.omit(doc, "token") }
