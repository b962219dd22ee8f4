# Three replicas that share the work, with their state in MongoDB.
image: { repository: registry.example.com/director, tag: latest }
replicas: 3
secret: director
state: { uriKey: state-uri }
serviceMonitor: { enabled: true }
config: |
  director:
    token: $secret{token} # so that every replica takes the same one
  inputs:
    - name: shop
      type: mongodb
      properties:
        uri: $secret{shop-uri}
        namespaces: [shop.orders]
        shards: 3
  targets:
    - name: search
      type: elasticsearch
      properties:
        urls: [https://search:9200]
        username: director
        password: $secret{search-password}
  routes:
    - { name: orders, inputs: [shop], targets: [search] }
