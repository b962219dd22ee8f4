version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert

  settings:
    # Imports point one way: cmd > director > pipelines > plugins, and
    # cmd > inputs, targets > plugins.
    depguard:
      rules:
        engine:
          files: ["${base-path}/director/**"]
          deny:
            - &inputs
              pkg: github.com/datastream-director/datastream/inputs
              desc: only cmd names an input
            - &targets
              pkg: github.com/datastream-director/datastream/targets
              desc: only cmd names a target
        # Within the flow, each step of a record's way imports only later ones or
        # what they keep, and routing stands apart from all that writes.
        flow-keepers:
          files:
            - "${base-path}/director/flow/{address,batch,copies,deadletter,joins,lookup,monitor,retry,scope,sorted,tap,task}/**"
          deny:
            - { pkg: github.com/datastream-director/datastream/director/flow/route, desc: &steps the steps of a record's way import this package }
            - { pkg: github.com/datastream-director/datastream/director/flow/dispatch, desc: *steps }
            - { pkg: github.com/datastream-director/datastream/director/flow/deliver, desc: *steps }
            - { pkg: github.com/datastream-director/datastream/director/flow/read, desc: *steps }
        flow-route:
          files: ["${base-path}/director/flow/route/**"]
          deny:
            - { pkg: github.com/datastream-director/datastream/director/flow/dispatch, desc: &dry routing writes nothing }
            - { pkg: github.com/datastream-director/datastream/director/flow/deliver, desc: *dry }
        flow-write:
          files: ["${base-path}/director/flow/{dispatch,deliver}/**"]
          deny:
            - { pkg: github.com/datastream-director/datastream/director/flow/route, desc: batches come here routed }
        pipelines:
          files: ["${base-path}/pipelines/**"]
          deny:
            - *inputs
            - *targets
            - &engine
              pkg: github.com/datastream-director/datastream/director
              desc: only cmd imports the engine
        inputs:
          files: ["${base-path}/inputs/**"]
          deny:
            - *targets
            - *engine
            - &pipelines
              pkg: github.com/datastream-director/datastream/pipelines
              desc: plugins build on the public packages under plugins/ alone
        targets:
          files: ["${base-path}/targets/**"]
          deny: [*inputs, *engine, *pipelines]
        plugins:
          files: ["${base-path}/plugins/**"]
          deny: [*inputs, *targets, *engine, *pipelines]
        commands:
          files: ["$all", "!${base-path}/cmd/**"]
          deny:
            - pkg: github.com/datastream-director/datastream/cmd
              desc: nothing imports the commands
        light-sdk:
          files: ["${base-path}/plugins/**", "!${base-path}/plugins/mongoconn/**", "!$test"]
          deny:
            - pkg: github.com/datastream-director/datastream/plugins/mongoconn
              desc: &light the SDK pulls in no database client
            - { pkg: go.mongodb.org/mongo-driver, desc: *light }
            - { pkg: github.com/elastic/go-elasticsearch, desc: *light }
            - { pkg: github.com/elastic/elastic-transport-go, desc: *light }
            - { pkg: github.com/couchbase, desc: *light }
            - { pkg: github.com/aliyun, desc: *light }
            - { pkg: github.com/cockroachdb/pebble, desc: *light }
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,testing.TB" }]
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: increment-decrement
        - name: indent-error-flow
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: var-declaration

  exclusions:
    # Unchecked errors of Close, Flush, the print functions and os.Remove.
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
