openapi: 3.1.0
info:
  title: Waltide's HTTP API
  version: "1"
  description: >-
    What every `waltide run` and `waltide serve` answers at its `--http` address. With authentication on,
    a GET needs a reader and a POST an admin. Readers may also post to /v1/topics/read, /v1/dead/list and /v1/replay/count,
    only admins may see users and ACLs, and /healthz and /readyz need no user.
    A POST must be sent as `application/json`. Requests from another site's page, or for a host name that the node does
    not go by, are refused. Fields may be added to any answer. Times that end in `_ms` are Unix milliseconds.
servers:
  - url: http://127.0.0.1:8470
security: [{}, {password: []}, {certificate: []}]
tags: [{name: Node}, {name: Pipelines}, {name: Hooks}, {name: Topics}, {name: Groups}, {name: Cluster}, {name: Access}]

paths:
  /:
    get:
      tags: [Node]
      summary: The console. Its files are under /console/.
      responses:
        "200": {description: The page, content: {text/html: {}}}
        default: &error {$ref: "#/components/responses/Error"}
  /healthz:
    get:
      tags: [Node]
      summary: Whether the process lives
      responses:
        "200": &ok {description: The word ok, content: {text/plain: {}}}
        default: *error
  /readyz:
    get:
      tags: [Node]
      summary: Whether the node can serve. A failing sink does not change it.
      responses:
        "200": *ok
        "503": &why {description: The reason why not, content: {text/plain: {}}}
        default: *error
  /metrics:
    get:
      tags: [Node]
      summary: Metrics in Prometheus's text format
      responses:
        "200": {description: The metrics, content: {text/plain: {}}}
        default: *error
  /v1:
    get:
      tags: [Node]
      summary: The routes that this node serves
      responses:
        "200":
          description: Paths by method
          content:
            application/json:
              schema:
                type: object
                properties:
                  get: &texts {type: array, items: {type: string}}
                  post: *texts
        default: *error
  /v1/openapi.yaml:
    get:
      tags: [Node]
      summary: This file
      responses:
        "200": {description: The file, content: {text/plain: {}}}
        default: *error

  /v1/health:
    get:
      tags: [Pipelines]
      summary: Whether every source, table and sink that is not paused is free of errors and gaps
      responses: {"200": *ok, "503": *why, default: *error}
  /v1/status:
    get:
      tags: [Pipelines]
      summary: Every source and sink of the cluster
      responses:
        "200":
          description: Their present state
          content:
            application/json:
              schema:
                type: object
                required: [sources, sinks, warnings]
                properties:
                  sources: {type: array, items: {$ref: "#/components/schemas/Source"}}
                  sinks: {type: array, items: {$ref: "#/components/schemas/Sink"}}
                  warnings: *texts
        default: *error
  /v1/history:
    get:
      tags: [Pipelines]
      summary: A source's or sink's last 15 minutes, as this node has seen them
      parameters:
        - &name {name: name, in: query, required: true, schema: {type: string}}
      responses:
        "200":
          description: A point every two seconds, or every second for each 100 tables if that is longer, oldest first. Null is not known, or does not apply.
          content:
            application/json:
              schema:
                type: object
                properties:
                  points:
                    type: array
                    items:
                      type: object
                      properties:
                        time_ms: &integer {type: integer}
                        rate: {type: number, description: Events a second}
                        lag_events: &maybe_integer {type: [integer, "null"]}
                        lag_seconds: {type: [number, "null"]}
                        wal_held_bytes: *maybe_integer
        default: *error
  /v1/apply:
    post:
      tags: [Pipelines]
      summary: Checks a pipeline and stores it in the cluster, or removes one
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                text: {type: string, description: The pipeline file}
                file: {type: string, description: "Its name, for errors and as the pipeline's default name"}
                remove: {type: string, description: "In place of `text`, the pipeline to remove"}
                dry_run: &boolean {type: boolean}
                offline: {type: boolean, description: Does not check the databases}
                take_over: *boolean
                store_secrets: *boolean
                confirm: {type: [boolean, array], items: {type: string}, description: "Allows every removal, or the named ones"}
      responses:
        "200":
          description: What changes
          content:
            application/json:
              schema:
                type: object
                properties:
                  name: &text {type: string}
                  changes:
                    type: array
                    items:
                      type: object
                      properties:
                        action: {enum: [add, change, remove]}
                        kind: &kind {enum: [source, sink]}
                        name: *text
                        keys: *texts
                  warnings: *texts
                  unconfirmed: {type: array, items: {type: string}, description: "Removals that need `confirm`. If there are any, nothing is stored."}
                  applied: *boolean
                  running: {type: boolean, description: The workers have followed}
        default: *error
  /v1/pause:
    post:
      tags: [Pipelines]
      summary: Stops a source or sink on every node until it is resumed
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: &worker {type: string, description: "NAME, or PIPELINE.NAME"}
      responses:
        "200":
          description: It has stopped
          content:
            application/json:
              schema: {type: object, properties: {name: *text, kind: *kind, paused: {const: true}}}
        default: *error
  /v1/resume:
    post:
      tags: [Pipelines]
      summary: Ends a pause, and can accept a hook's gaps
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [name], properties: {name: *worker, accept_gap: *boolean}}
      responses:
        "200":
          description: It has started
          content:
            application/json:
              schema:
                type: object
                properties:
                  name: *text
                  kind: *kind
                  paused: {const: false}
                  accepted_gaps: &gaps {type: array, items: {$ref: "#/components/schemas/Gap"}}
                  open_gaps: *gaps
        default: *error
  /v1/resync:
    post:
      tags: [Pipelines]
      summary: Has a source copy tables again
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: *worker
                tables: {type: array, items: {type: string}, description: "Names or patterns. By default, all."}
      responses:
        "200":
          description: The request is stored
          content:
            application/json:
              schema: {type: object, properties: {name: *text, tables: *texts, begun: *boolean}}
        default: *error

  /v1/backfill:
    post:
      tags: [Pipelines]
      summary: Gives the current rows to one sink alone
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: *worker
                tables: {type: array, items: {type: string}, description: "Names or patterns. By default, all."}
                where: {type: string, description: "A rule that the rows must match. By default, all."}
      responses:
        "200":
          description: The requests are stored. The source's `backfills` in /v1/status shows their progress.
          content:
            application/json:
              schema:
                type: object
                properties:
                  name: *text
                  sink: *text
                  tables:
                    type: array
                    items: {type: object, properties: {source: *text, table: *text, request: {type: integer}}}
        default: *error

  /v1/replay/count:
    post:
      tags: [Hooks]
      summary: Counts what a replay would send again
      requestBody: &replay
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name, since]
              properties:
                name: *worker
                since: {type: [string, integer], description: "A duration such as 1h, an ISO 8601 time, Unix milliseconds, or start"}
      responses:
        "200":
          description: The count, which is an upper bound unless it is `exact`
          content:
            application/json:
              schema: {type: object, properties: {name: *text, since_ms: *integer, events: *integer, exact: *boolean}}
        default: *error
  /v1/replay:
    post:
      tags: [Hooks]
      summary: Has a hook send its events again
      requestBody: *replay
      responses:
        "200":
          description: The request is stored
          content:
            application/json:
              schema: {type: object, properties: {name: *text, since_ms: *integer}}
        default: *error
  /v1/dead/list:
    post:
      tags: [Hooks]
      summary: A hook's dead letters
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [name], properties: {name: *worker, limit: {type: integer, default: 1000}}}
      responses:
        "200":
          description: The oldest of them
          content:
            application/json:
              schema:
                type: object
                properties:
                  name: *text
                  total: *integer
                  letters: {type: array, items: {$ref: "#/components/schemas/DeadLetter"}}
        default: *error
  /v1/dead/retry:
    post:
      tags: [Hooks]
      summary: Sends dead letters again
      requestBody: &letters
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: *worker
                ids: {type: array, items: {type: string}, description: "If missing or empty, all"}
      responses: &settled
        "200":
          description: How many
          content:
            application/json:
              schema: {type: object, properties: {name: *text, count: *integer}}
        default: *error
  /v1/dead/drop:
    post:
      tags: [Hooks]
      summary: Deletes dead letters
      requestBody: *letters
      responses: *settled

  /v1/topics:
    get:
      tags: [Topics]
      summary: Every topic
      responses:
        "200":
          description: By name
          content:
            application/json:
              schema:
                type: object
                properties:
                  at_ms: *integer
                  topics:
                    type: array
                    items:
                      type: object
                      properties:
                        name: *text
                        internal: {type: boolean, description: Its name starts with an underscore}
                        partitions: *integer
                        replicas: *integer
                        offline: {type: integer, description: Partitions without a leader}
                        under_replicated: *integer
                        records: {type: [integer, "null"], description: "The offsets that it spans, which after compaction are more than its records"}
                        written: {type: [integer, "null"], description: The sum of its end offsets}
        default: *error
  /v1/topics/describe:
    get:
      tags: [Topics]
      summary: A topic's partitions, its own settings, and the table whose events it holds
      parameters: [*name]
      responses:
        "200":
          description: The topic
          content:
            application/json:
              schema:
                type: object
                properties:
                  name: *text
                  partitions:
                    type: array
                    items:
                      type: object
                      properties:
                        partition: *integer
                        leader: *maybe_integer
                        replicas: &ids {type: array, items: {type: integer}}
                        in_sync: *ids
                        first_offset: *maybe_integer
                        end_offset: *maybe_integer
                  settings: {type: object, additionalProperties: {type: string}}
                  table:
                    type: [object, "null"]
                    properties:
                      name: *text
                      version: *integer
                      columns: {type: array, items: {type: object, properties: {name: *text, type: *text, key: *boolean}}}
        default: *error
  /v1/topics/read:
    post:
      tags: [Topics]
      summary: A page of records, merged over partitions by time
      description: >-
        Give at most one of `from`, `offset`, `time` and `cursor`; the default is `from: end`. To tail a topic, pass each
        answer's `newer` as the next `cursor`. A search ends short after 100,000 records or 2 s, and goes on from its cursor.
        Reading joins no group and commits nothing.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              additionalProperties: false
              properties:
                name: *text
                partition: {type: [integer, string], description: "By default, all"}
                from: {enum: [start, end]}
                offset: {type: [integer, string], description: In each partition that is read}
                time: {type: [integer, string], description: "Unix milliseconds, an ISO 8601 time, or a duration such as 15m"}
                cursor: {type: string, description: The `older` or `newer` of an earlier answer}
                backward: {type: boolean, description: "Reads what lies before that place. True by default only from the end."}
                limit: {type: integer, minimum: 1, maximum: 500, default: 50}
                where: {type: string, description: "A rule. A plain topic's records are taken for JSON objects."}
      responses:
        "200":
          description: The page
          content:
            application/json:
              schema:
                type: object
                properties:
                  records: {type: array, items: {$ref: "#/components/schemas/Record"}, description: Oldest first}
                  older: *text
                  newer: *text
                  has_older: *boolean
                  has_newer: *boolean
                  scanned: {type: integer, description: "The records between the two cursors, matching or not"}
                  undecided: {type: integer, description: "Those on which the rule could not be tested, which are left out"}
                  undecided_reason: &maybe_text {type: [string, "null"]}
                  removed: {type: integer, description: Offsets after the place asked for that retention has removed}
        default: *error

  /v1/groups:
    get:
      tags: [Groups]
      summary: Every consumer group
      responses:
        "200":
          description: By name. Groups that could not be described within 3 s have null figures.
          content:
            application/json:
              schema:
                type: object
                properties:
                  groups:
                    type: array
                    items:
                      type: object
                      properties: {name: *text, state: *text, members: *maybe_integer, topics: *maybe_integer, lag: *maybe_integer}
        default: *error
  /v1/groups/describe:
    get:
      tags: [Groups]
      summary: A group's members, offsets and lag
      parameters: [*name]
      responses:
        "200":
          description: The group. Lag is null where nothing is committed, or a partition has no leader.
          content:
            application/json:
              schema:
                type: object
                properties:
                  name: *text
                  state: *text
                  assignor: *maybe_text
                  coordinator: *maybe_integer
                  lag: *maybe_integer
                  members:
                    type: array
                    items:
                      type: object
                      properties: {id: *text, instance: *maybe_text, client_id: *text, host: *text, partitions: *integer}
                  partitions:
                    type: array
                    items:
                      type: object
                      properties:
                        topic: *text
                        partition: *integer
                        committed: *maybe_integer
                        end_offset: *maybe_integer
                        lag: *maybe_integer
                        member: *maybe_text
        default: *error

  /v1/partitions:
    get:
      tags: [Cluster]
      summary: The live brokers, and the leader and replicas of every partition
      responses:
        "200":
          description: As any Kafka client is told, so it works with `--brokers` too
          content:
            application/json:
              schema:
                type: object
                properties:
                  brokers: {type: array, items: {type: object, properties: {id: *integer, address: *text}}}
                  topics:
                    type: array
                    items:
                      type: object
                      properties:
                        name: *text
                        partitions:
                          type: array
                          items:
                            type: object
                            properties: {partition: *integer, leader: *maybe_integer, replicas: *ids, in_sync: *ids}
        default: *error
  /v1/cluster:
    get:
      tags: [Cluster]
      summary: The cluster as this node knows it
      responses:
        "200": &cluster {description: The cluster, content: {application/json: {schema: {$ref: "#/components/schemas/Cluster"}}}}
        "404": {description: The process uses another cluster's brokers, content: {text/plain: {}}}
        default: *error
  /v1/cluster/rebalance:
    post:
      tags: [Cluster]
      summary: Spreads replicas and leaders evenly
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                replicas: {type: integer, minimum: 1, description: Raises each topic to this many}
                throttle: &throttle {type: integer, minimum: 1, description: Bytes a second}
      responses: &reshaped {"200": *cluster, default: *error}
  /v1/cluster/decommission:
    post:
      tags: [Cluster]
      summary: Moves every replica off a node
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [node], properties: {node: *integer, throttle: *throttle}}
      responses: *reshaped
  /v1/cluster/add-voter:
    post:
      tags: [Cluster]
      summary: Gives a controller a vote
      requestBody: &node
        required: true
        content:
          application/json:
            schema: {type: object, required: [node], properties: {node: *integer}}
      responses: *reshaped
  /v1/cluster/remove-voter:
    post:
      tags: [Cluster]
      summary: Takes a controller's vote
      requestBody: *node
      responses: *reshaped
  /v1/cluster/accept-loss:
    post:
      tags: [Cluster]
      summary: Lets a node lead partitions that have no leader with what it has, which may lose records
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [node], properties: {node: *integer, topic: *text}}
      responses: *reshaped

  /v1/users:
    get:
      tags: [Access]
      summary: The users, apart from the built-in one
      responses:
        "200":
          description: In the order of their names
          content:
            application/json:
              schema: {type: object, properties: {users: {type: array, items: &user {$ref: "#/components/schemas/User"}}}}
        default: *error
  /v1/users/create:
    post:
      tags: [Access]
      summary: Creates a user, who without a password can log in only by a certificate
      requestBody: &user_change
        required: true
        content:
          application/json:
            schema: {type: object, required: [name], properties: {name: *text, role: &role {enum: [client, reader, admin]}, password: *text}}
      responses: &user_changed
        "200": {description: The user, content: {application/json: {schema: *user}}}
        default: *error
  /v1/users/alter:
    post: {tags: [Access], summary: Changes what is given, requestBody: *user_change, responses: *user_changed}
  /v1/users/delete:
    post: {tags: [Access], summary: Deletes a user and its ACLs, requestBody: *user_change, responses: *user_changed}
  /v1/acls:
    get:
      tags: [Access]
      summary: The ACLs
      responses: &acls_listed
        "200":
          description: All of them, or those that were changed
          content: &acls
            application/json:
              schema: {type: object, required: [acls], properties: {acls: {type: array, items: {$ref: "#/components/schemas/Acl"}}}}
        default: *error
  /v1/acls/add:
    post: {tags: [Access], summary: Adds ACLs, requestBody: {required: true, content: *acls}, responses: *acls_listed}
  /v1/acls/remove:
    post:
      tags: [Access]
      summary: Removes ACLs, or none if one of them does not exist
      requestBody: {required: true, content: *acls}
      responses: *acls_listed

components:
  securitySchemes:
    password: {type: http, scheme: basic}
    certificate: {type: mutualTLS}
  responses:
    Error:
      description: >-
        400 for a bad request, 401 for an unknown caller, 403 for a missing role, another site or an unknown host name, 404
        for an unknown route, 409 for what someone must fix first, 411 or 413 for a body of no or too large a size, 415 for a POST that is not JSON,
        429 after too many wrong passwords, and 503 for what may pass by itself.
      content:
        application/json:
          schema:
            type: object
            required: [error, fix]
            properties: {error: *text, fix: {type: string, description: Empty if there is no advice}}
  schemas:
    User:
      type: object
      required: [name]
      properties: {name: *text, role: *role, mechanisms: *texts}
    Acl:
      type: object
      required: [user, operation, resource]
      properties:
        user: {type: string, description: "Or * for all"}
        deny: *boolean
        operation: {type: string, description: "Kafka's, as in read or describe-configs"}
        resource: {enum: [topic, group, cluster, transactional-id, delegation-token, user]}
        name: {type: string, description: "Or * for all"}
        prefix: *boolean
        host: {type: string, description: "An IP address, or * for all"}
    Source:
      type: object
      required: [name, pipeline, state, error, standby, events, rate, nodes, recent_errors, warnings, tables, wal_held_bytes]
      properties:
        name: *text
        pipeline: *text
        state: &state {enum: [starting, copying, streaming, retrying, paused, failed]}
        error: &error_text {type: [string, "null"], description: "`message` and `fix` on one line"}
        message: *maybe_text
        fix: *maybe_text
        standby: &standby {type: boolean, description: Another process is doing the work}
        events: &events {type: integer, description: Written or handled since the processes that run it started}
        rate: &rate {type: number, description: Events a second}
        nodes: &nodes {type: array, items: {type: integer}, description: Those that run it}
        recent_errors: &recent
          type: array
          description: The last ten different ones, newest first
          items: {type: object, properties: {time_ms: *integer, message: *text, fix: *maybe_text}}
        warnings: *texts
        tables: &tables {type: array, items: {$ref: "#/components/schemas/Table"}}
        wal_held_bytes: {type: [integer, "null"], description: The WAL that the slot keeps on the server}
        lag_seconds: {type: [number, "null"], description: From the commit of the latest change to its reading}
        row_store_bytes: *maybe_integer
        standbys: {type: array, items: {type: integer}, description: The other nodes whose row stores are current}
        backfills:
          type: array
          description: Those that are queued or under way, and the last that each table has had for each sink
          items:
            type: object
            properties:
              sink: {type: string, description: As PIPELINE.NAME}
              table: *text
              request: {type: integer, description: As /v1/backfill gave it. A later one of the same kind takes its place.}
              finished: *boolean
              rows: {type: integer, description: "Read so far, while it is under way"}
              rows_expected: *maybe_integer
              error: *maybe_text
        copy:
          type: [object, "null"]
          description: The copies under way
          properties: {rows: *integer, rows_expected: *integer, rows_per_second: *integer, seconds_left: *maybe_integer}
    Sink:
      type: object
      required: [name, pipeline, state, error, standby, events, rate, nodes, recent_errors, warnings, tables, target, from, lag_events, lag_seconds]
      properties:
        name: *text
        pipeline: *text
        state: *state
        error: *error_text
        message: *maybe_text
        fix: *maybe_text
        standby: *standby
        events: *events
        rate: *rate
        nodes: *nodes
        recent_errors: *recent
        warnings: *texts
        tables: *tables
        target: {type: string, description: "Its kind, by the key that names it in a pipeline file, such as postgres or webhook"}
        target_title: {type: string, description: "What people call that kind. Absent, as is the family, if this node does not know the kind."}
        target_family: {type: string, description: "database for a replica, and hook for a sink that has replay and dead letters"}
        from: {type: array, items: {type: string}, description: The topics that it reads}
        workers: *integer
        lag_events: {type: [integer, "null"], description: "Events that it has yet to handle, before filtering. Null if the brokers do not answer."}
        lag_seconds: {type: [number, "null"], description: Since the oldest of those reached the log}
        retention_used: {type: [number, "null"], description: The share of a topic's retention that the lag has used up}
        connections: {type: integer, description: "A database sink's connections to its target, without those that build indexes"}
        next_attempt: {type: [string, "null"], description: "When a failing hook next tries, in ISO 8601"}
        gaps: *gaps
        notices: {type: array, items: {type: string}, description: "Of old names in a hook's settings. They are among its `warnings` too."}
        dead_letters: *integer
    Table:
      type: object
      required: [name, state, error]
      properties:
        name: *text
        state: *state
        error: *error_text
        message: *maybe_text
        fix: *maybe_text
        topic: {type: [string, "null"], description: Of a source's table}
        rate: *rate
        lag_events: {type: [integer, "null"], description: The most that any sink has yet to handle of a source's table}
        rows_copied: *integer
        rows_expected: {type: integer, description: "The database's estimate, while it is being copied"}
    Gap:
      type: object
      description: A time whose events a hook will never get
      properties: {tables: *texts, from: *maybe_text, to: *maybe_text, reason: *text, text: *text, keys: {type: array, items: {type: object}}}
    DeadLetter:
      type: object
      properties:
        format: *integer
        id: *text
        topic: *text
        partition: *integer
        offset: *integer
        schema_version: *integer
        attempts: *integer
        error: *text
        response: {type: [object, "null"], properties: {status: *integer, body: *text}}
        ts_ms: *integer
        event: {type: object, description: The change event}
        value: {type: string, description: A plain topic's record}
        value_base64: {type: string, description: "The same, if it is not UTF-8"}
    Bytes:
      type: [object, "null"]
      description: Has `text` if it is UTF-8 and `base64` if not, so no JSON parser on the way can round a number in it
      required: [bytes, cut]
      properties:
        bytes: {type: integer, description: The whole length}
        cut: {type: boolean, description: "Only the start is here: 256 kB of a value, 4 kB of anything else"}
        text: *text
        base64: *text
    Record:
      type: object
      properties:
        partition: *integer
        offset: *integer
        timestamp_ms: *maybe_integer
        key: &bytes {$ref: "#/components/schemas/Bytes"}
        value: *bytes
        header_count: *integer
        headers: {type: array, description: The first 64, items: {type: object, properties: {name: *bytes, value: *bytes}}}
    Cluster:
      type: object
      properties:
        cluster_id: *maybe_text
        node_id: {type: integer, description: The node that answers}
        leader: {type: [integer, "null"], description: "The controllers' leader, if this node hears one"}
        term: *integer
        voters: *ids
        nodes:
          type: array
          items:
            type: object
            properties:
              id: *integer
              roles: *texts
              state: {enum: [live, fenced, stopped, decommissioned, silent, unknown]}
              draining: *boolean
              quorum: {enum: [leader, voter, learner, observer, null]}
              address: *maybe_text
              cluster_address: *maybe_text
              rack: *maybe_text
              leaders: *integer
              replicas: *integer
              in_sync: *integer
        partitions:
          type: object
          properties:
            total: *integer
            offline: *integer
            below_minimum: *integer
            under_replicated: *integer
            moving: *integer
            displaced: {type: integer, description: Not led by their preferred replica}
        troubled:
          type: array
          description: The worst 100 partitions of those that are short of replicas or moving
          items:
            type: object
            properties:
              topic: *text
              partition: *integer
              state: {enum: [moving, under-replicated, below minimum, offline]}
              leader: *maybe_integer
              replicas: *ids
              in_sync: *ids
              eligible: *ids
              target: *ids
        bytes_to_copy: {type: integer, description: An estimate of what the moves have left}
        throttle: *integer
        warnings: *texts
