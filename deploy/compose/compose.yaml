# A trial stack with no passwords, whose ports are open to this machine alone. See docs/deployment.md.
name: director-trial

services:
  director:
    build: { context: ../.., dockerfile: deploy/Dockerfile }
    environment:
      MONGO_URI: mongodb://mongodb:27017
      SEARCH_URL: http://opensearch:9200
    volumes:
      - ../config:/etc/director:ro
      - state:/var/lib/director
    tmpfs: [/tmp]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ports: ["127.0.0.1:9750:9750"]
    stop_grace_period: 30s
    restart: unless-stopped
    depends_on:
      mongodb: { condition: service_healthy }

  mongodb:
    image: mongo:8.0
    command: [--replSet, trial, --bind_ip_all]
    volumes: ["mongodb:/data/db"]
    ports: ["127.0.0.1:27017:27017"]
    # Change streams need a replica set, which the first check makes.
    healthcheck:
      test:
        - CMD
        - mongosh
        - --quiet
        - --eval
        - |
          if (!db.hello().setName) rs.initiate({_id: "trial", members: [{_id: 0, host: "mongodb:27017"}]});
          quit(db.hello().isWritablePrimary ? 0 : 1)
      interval: 5s
      retries: 30

  opensearch:
    image: opensearchproject/opensearch:3.5.0
    environment:
      discovery.type: single-node
      DISABLE_SECURITY_PLUGIN: "true"
      DISABLE_INSTALL_DEMO_CONFIG: "true"
      OPENSEARCH_JAVA_OPTS: -Xms512m -Xmx512m
    volumes: ["opensearch:/usr/share/opensearch/data"]
    ports: ["127.0.0.1:9200:9200"]

  # Changes ten of a thousand orders each second, so that there is something to watch.
  shop:
    image: mongo:8.0
    entrypoint: [mongosh, --quiet, "mongodb://mongodb:27017/shop", --eval]
    command:
      - |
        for (;; sleep(100)) {
          const id = Math.floor(Math.random() * 1000);
          db.orders.replaceOne({_id: id}, {total: Math.ceil(Math.random() * 500), at: new Date()}, {upsert: true});
        }
    restart: unless-stopped
    depends_on:
      mongodb: { condition: service_healthy }

volumes:
  state:
  mongodb:
  opensearch:
