openapi: 3.1.0
info:
  title: Waltide's HTTP API
  version: "1"
  description: >-
    What every `waltide run` and `waltide serve` answers at its `--http` address. With authentication on,
    a GET needs a reader and a POST an admin. Readers may also post to /v1/topics/read, /v1/dead/list and /v1/replay/count,
    only admins may see users, ACLs and the audit log, and /healthz, /readyz, the console's files and the routes for signing in need no user.
    A POST must be sent as `application/json`. Requests from another site's page, or for a host name that the node does
    not go by, are refused. Fields may be added to any answer. Times that end in `_ms` are Unix milliseconds.
    The schema registry at /registry speaks Confluent's protocol, which docs/reference/schema-registry.md describes.
servers:
  - url: http://127.0.0.1:8470
security: [{}, {password: []}, {certificate: []}, {session: []}]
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
      summary: The `health` of /v1/status, for a probe
      responses:
        "200": {description: "The word ok, or a line for each problem that is a warning or unknown", content: {text/plain: {}}}
        "503": {description: "The level is critical. A line for each problem, the worst first.", content: {text/plain: {}}}
        default: *error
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
                required: [sources, sinks, warnings, health]
                properties:
                  sources: {type: array, items: {$ref: "#/components/schemas/Source"}}
                  sinks: {type: array, items: {$ref: "#/components/schemas/Sink"}}
                  warnings: *texts
                  health: &health {$ref: "#/components/schemas/Health"}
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
  /v1/reload:
    post:
      tags: [Pipelines]
      summary: Has `waltide run` read its file again, and answers once the change has taken effect
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object}
      responses:
        "200":
          description: What has changed
          content:
            application/json:
              schema:
                type: object
                properties:
                  name: *text
                  file: *text
                  changes:
                    type: array
                    items:
                      type: object
                      properties: {action: {enum: [add, change, remove]}, kind: *kind, name: *text, keys: *texts}
                  warnings: *texts
                  running: {type: boolean, description: No worker has the old settings any more}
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
              schema: {type: object, properties: {name: *text, kind: *kind, paused: {const: true}, was_paused: *boolean}}
        default: *error
  /v1/resume:
    post:
      tags: [Pipelines]
      summary: Ends a pause, and can accept all of a hook's gaps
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
                  was_paused: *boolean
                  accepted_gaps: &gaps {type: array, items: {$ref: "#/components/schemas/Gap"}}
                  open_gaps: *gaps
        default: *error
  /v1/tables:
    get:
      tags: [Pipelines]
      summary: The tables that a resync of a source, or a backfill of a sink, would copy
      parameters: &named [{name: name, in: query, required: true, schema: *worker}]
      responses:
        "200":
          description: A source's are SCHEMA.TABLE, and a sink's SOURCE.SCHEMA.TABLE
          content:
            application/json:
              schema:
                type: object
                properties:
                  name: *text
                  tables: *texts
                  waiting: &waiting {type: [string, "null"], description: "Why the action has no effect until an operator does more, such as end a pause"}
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
                shown: &shown {type: array, items: {type: string}, description: "Names as /v1/tables gives them. Unless the request comes to just these, it gets 409 and nothing is done."}
      responses:
        "200":
          description: The request is stored
          content:
            application/json:
              schema: {type: object, properties: {name: *text, tables: *texts, begun: *boolean, waiting: *waiting}}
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
                shown: *shown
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
                  waiting: *waiting
        default: *error

  /v1/gaps:
    get:
      tags: [Hooks]
      summary: A hook's open gaps, with those that retention has made and the hook has yet to meet
      parameters: *named
      responses:
        "200":
          description: The gaps
          content:
            application/json:
              schema: {type: object, properties: {name: *text, gaps: *gaps}}
        default: *error
  /v1/gaps/accept:
    post:
      tags: [Hooks]
      summary: Accepts gaps. A paused hook stays paused.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: *worker
                ids: {type: array, minItems: 1, items: {type: string}, description: "By default, all. If one is not that of an open gap, the request gets 409 and nothing is done."}
      responses:
        "200":
          description: What was accepted, and what is still open
          content:
            application/json:
              schema: {type: object, properties: {name: *text, accepted_gaps: *gaps, open_gaps: *gaps, paused: *boolean}}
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
                since: {type: [string, integer], description: "A duration such as 1h, an ISO 8601 time with its zone, Unix milliseconds, or start"}
      responses:
        "200":
          description: The count, which is an upper bound unless it is `exact`
          content:
            application/json:
              schema: {type: object, properties: {name: *text, since_ms: *integer, events: *integer, exact: *boolean, waiting: *waiting}}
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
              schema: {type: object, properties: {name: *text, since_ms: *integer, waiting: *waiting}}
        default: *error
  /v1/dead/list:
    post:
      tags: [Hooks]
      summary: A hook's dead letters
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: *worker
                filter: &letter_filter {type: string, description: "Words that must all be in a letter's id, topic, table, operation, key or error"}
                skip: {type: integer, default: 0}
                limit: {type: integer, default: 1000}
      responses:
        "200":
          description: A page of those that match, oldest first
          content:
            application/json:
              schema:
                type: object
                properties:
                  name: *text
                  total: *integer
                  matching: *integer
                  below: {type: integer, description: Above the number of every letter that was counted}
                  can_retry: {type: boolean, description: "False if the sink no longer has `dead_letter`"}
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
                ids: {type: array, items: {type: string}, description: "Only the letters of these events, unless it is empty"}
                numbers: {type: array, minItems: 1, items: {type: integer}, description: Only these letters}
                filter: *letter_filter
                below: {type: integer, description: Only the letters with lower numbers}
                count: {type: integer, description: "How many letters it is for. With a list's `filter`, `below` and `matching`, it is for just what that list counted."}
      responses: &settled
        "200":
          description: What was done. If an id or a number has no letter, or the count differs, the request gets 409 and nothing is done.
          content:
            application/json:
              schema:
                type: object
                properties:
                  name: *text
                  count: *integer
                  events: {type: integer, description: How many different events the letters hold. A retry sends each once.}
                  letters: {type: array, items: {$ref: "#/components/schemas/DeadLetter"}, description: "The oldest 100, each with its number, id, topic, table, operation, key and error"}
                  waiting: *waiting
        default: *error
  /v1/dead/drop:
    post:
      tags: [Hooks]
      summary: Deletes dead letters
      requestBody: *letters
      responses: *settled

  /v1/preview:
    post:
      tags: [Hooks]
      summary: The requests that a hook would send for recent events
      description: >-
        It sends nothing, writes nothing and joins no group, so a reader may call it. It reads none of the node's variables
        or files, and none of Waltide's own topics. A variable in a template shows as it is written.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [settings]
              additionalProperties: false
              properties:
                settings: {type: object, description: "A hook's keys, as in a pipeline file. Up to 16 kB."}
                pipeline: {type: string, description: "With `name`, the hook whose backfills count too"}
                name: {type: string}
                events: {type: integer, minimum: 1, maximum: 20000, default: 1000, description: How many of the newest to read}
                since: {type: string, description: "A duration such as 15m, or a time with its zone"}
                count: {type: integer, minimum: 1, maximum: 100, default: 10, description: How many of the last requests and errors to give}
      responses:
        "200":
          description: One of the two is null
          content:
            application/json:
              schema:
                type: object
                properties:
                  preview:
                    type: [object, "null"]
                    description: What `waltide preview --json` prints
                    properties:
                      read: {type: integer, description: "Events, each of which counts as matched, skipped or failed"}
                      matched: {type: integer}
                      skipped: {type: integer}
                      failed: {type: integer}
                      skips:
                        type: array
                        items:
                          type: object
                          properties:
                            reason: {enum: [ops, copied_row, repeated_copy, other_table, rule, unknown_value, cooldown]}
                            count: {type: integer}
                            text: {type: string}
                      from_ms: {type: [integer, "null"]}
                      to_ms: {type: [integer, "null"]}
                      request_count: {type: integer}
                      requests:
                        type: array
                        description: Oldest first
                        items:
                          type: object
                          properties:
                            method: {type: string}
                            url: {type: string}
                            headers: {type: array, items: {type: object, properties: {name: {type: string}, value: {type: string}}}}
                            body: {type: string}
                            body_is_cut: {type: boolean, description: It is longer than 32 kB}
                            events: {type: integer}
                            ts_ms: {type: integer, description: When its last event was logged}
                      errors: {type: array, items: {type: object, properties: {message: {type: string}, fix: {type: string}}}}
                      notes: {type: array, items: {type: string}, description: What a running hook may do differently}
                  problem:
                    type: [object, "null"]
                    description: A mistake in the settings
                    properties:
                      setting: {type: [string, "null"], description: "As in `where`, `body` or `header Accept`"}
                      character: {type: [integer, "null"], description: "In that setting's text, counting from 1"}
                      message: {type: string}
                      fix: {type: string}
        default: *error
  /v1/preview/settings:
    get:
      tags: [Hooks]
      summary: A hook's settings as they are written, without secrets
      parameters:
        - {name: pipeline, in: query, required: true, schema: {type: string}}
        - {name: name, in: query, required: true, schema: {type: string}}
      responses:
        "200":
          description: Variables are not expanded. `${HIDDEN}` stands for the text of the URL, the headers, `secret` and `tls`.
          content:
            application/json:
              schema:
                type: object
                properties:
                  settings: {type: object}
                  is_complete: {type: boolean, description: "False if only another node has the file. Then it has just `from` and the kind."}
        default: *error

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
                        stale: &stale
                          type: boolean
                          description: >-
                            This node hears no controller leader, or a partition's leader does not answer. What is said
                            of leaders and of replicas in sync is then only the last that was known.
                        records_at_least: {type: integer, description: "The records of the partitions that answer. `records` is null unless all do."}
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
                        stale: *stale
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
                offset: {type: [integer, string], description: "In each partition that is read. As text it may be 1,000, or 0:1000 with its partition."}
                time: {type: [integer, string], description: "Unix milliseconds, a time with its zone, or a duration such as 15m"}
                cursor: {type: string, description: The `older` or `newer` of an earlier answer}
                backward: {type: boolean, description: "Reads what lies before that place. True by default only from the end."}
                limit: {type: integer, minimum: 1, maximum: 500, default: 50}
                where: {type: string, description: "A rule. A plain topic's records are taken for JSON objects. A truncate matches wherever a delete could."}
                witness: {type: string, description: The `witness` of an earlier answer for the same partitions}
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
                  older_offsets: {type: integer, description: How many offsets lie before `older`}
                  newer_offsets: {type: integer, description: How many lie after `newer`}
                  witness: {type: [string, "null"], description: "Stands for a record that was read. Pass it on with the cursor."}
                  replaced: {type: boolean, description: "The topic no longer has the `witness` that was given, as after it is deleted and made again. Earlier cursors then mean nothing."}
                  scanned: {type: integer, description: "The records between the two cursors, matching or not"}
                  undecided: {type: integer, description: "Those on which the rule could not be tested, which are left out"}
                  undecided_reason: &maybe_text {type: [string, "null"]}
                  removed: {type: integer, description: Offsets after the place asked for that retention has removed}
        default: *error
  /v1/topics/record:
    get:
      tags: [Topics]
      summary: One record, with nothing cut
      parameters:
        - *name
        - {name: partition, in: query, schema: {type: integer}}
        - {name: offset, in: query, required: true, schema: {type: string}, description: "1000, or 0:1000 with its partition"}
      responses:
        "200":
          description: The record
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Record"}
        default: *error
  /v1/time:
    get:
      tags: [Topics]
      summary: Reads a time or a duration as the commands do
      parameters:
        - {name: text, in: query, required: true, schema: {type: string}, description: "Such as 15m, 18:30 or 2025-03-01 18:30"}
        - {name: zone, in: query, schema: {type: string}, description: "Such as Europe/Paris. A time that names no zone needs it."}
      responses:
        "200":
          description: The moment
          content:
            application/json:
              schema: {type: object, properties: {unix_ms: {type: integer}}}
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
                      properties:
                        name: *text
                        state: *text
                        members: *maybe_integer
                        topics: *maybe_integer
                        lag: *maybe_integer
                        partial: &partial {type: boolean, description: "The lag of some partitions is unknown, so the whole is at least `lag`"}
        default: *error
  /v1/transactions:
    get:
      tags: [Groups]
      summary: The open transactions of Kafka's producers
      responses:
        "200":
          description: The oldest first
          content:
            application/json:
              schema:
                type: object
                required: [transactions, partial]
                properties:
                  partial: {type: boolean, description: "Some may be missing, since a broker does not answer or a partition has no leader"}
                  transactions:
                    type: array
                    items: &transaction
                      type: object
                      properties:
                        id: {type: [string, "null"], description: "The transactional id. Null while it is hanging or unknown, as are started_ms and timeout_ms"}
                        state: {enum: [ongoing, committing, aborting, hanging, unknown]}
                        producer_id: *integer
                        started_ms: *maybe_integer
                        age_ms: {type: integer, description: "Without an id, it is at least this old"}
                        timeout_ms: *maybe_integer
                        partitions:
                          type: array
                          items:
                            type: object
                            properties:
                              topic: *text
                              partition: *integer
                              first_offset: {type: [integer, "null"], description: Null if it has no record open there}
        default: *error
  /v1/transactions/abort:
    post:
      tags: [Groups]
      summary: Aborts an open transaction, and fences its producer
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                id: *text
                producer_id: {type: integer, description: "In place of the id, for a hanging transaction"}
                started_ms: {type: integer, description: Refuses unless it is the transaction that began then}
      responses:
        "200":
          description: The transaction as it was
          content: {application/json: {schema: {type: object, required: [aborted], properties: {aborted: *transaction}}}}
        default: *error
  /v1/groups/describe:
    get:
      tags: [Groups]
      summary: A group's members, offsets and lag
      parameters: [*name]
      responses:
        "200":
          description: >-
            The group, with every partition of each topic that it has a commit in. One that has no commit lags by all its
            records. Lag is null in a topic without any commit, and where no leader answers.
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
                  partial: *partial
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
                            properties: {partition: *integer, leader: *maybe_integer, replicas: *ids, in_sync: *ids, stale: *stale}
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

  /v1/session:
    get:
      tags: [Access]
      summary: Who the request is from. It needs no user.
      responses:
        "200": &session
          description: The caller
          content:
            application/json:
              schema:
                type: object
                required: [authentication, user, role, method, expires_ms, ended]
                properties:
                  authentication: {type: boolean, description: "Without it there is no user, and everyone may do anything"}
                  user: {type: [string, "null"]}
                  role: {enum: [client, reader, admin, null]}
                  method: {enum: [session, password, certificate, null]}
                  expires_ms: {type: [integer, "null"], description: When the session ends}
                  ended: {type: [string, "null"], description: Why the session in the request's cookie no longer counts}
        default: *error
  /v1/sign-in:
    post:
      tags: [Access]
      summary: Starts a session of 12 hours for a reader or an admin, and sets its cookie
      description: "A 401 has no `WWW-Authenticate` header, on any route, if the request has `X-Requested-With: waltide-console`."
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [user, password], properties: {user: {type: string}, password: {type: string}}}
      responses: {"200": *session, default: *error}
  /v1/sign-out:
    post:
      tags: [Access]
      summary: Ends the session in the request's cookie on every node, and clears the cookie
      requestBody: {content: {application/json: {schema: {type: object, properties: {}}}}}
      responses:
        "200": {description: Also if there was none, content: {application/json: {schema: {type: object, properties: {}}}}}
        default: *error
  /v1/audit:
    get:
      tags: [Access]
      summary: Who changed what, or tried to, on any node
      parameters:
        - {name: filter, in: query, schema: {type: string}, description: "Words that an entry must all have. After user:, host:, node:, action:, subject: or outcome:, it must be that whole value"}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
        - {name: cursor, in: query, schema: {type: string}, description: The `next` of the page before}
      responses:
        "200":
          description: Newest first. The first page starts with the entries that wait on this node, beyond its limit.
          content:
            application/json:
              schema:
                type: object
                required: [entries, next, warnings]
                properties:
                  next: {type: [string, "null"], description: "Null at the log's start. A search stops after 20,000 entries, so a short page can have one"}
                  warnings: {type: array, items: {type: string}, description: Why entries may be missing}
                  entries:
                    type: array
                    items:
                      type: object
                      required: [id, time_ms, user, host, forwarded_for, node, action, subject, details, outcome, error, waiting]
                      properties:
                        id: {type: string}
                        time_ms: {type: integer}
                        user: {type: [string, "null"], description: "Null without authentication, and for an unknown caller"}
                        host: {type: [string, "null"], description: The address that it came from. Null for a signal}
                        forwarded_for: {type: [string, "null"], description: "The request's X-Forwarded-For, unchecked"}
                        node: {type: string, description: "The node's id, or with --brokers the machine's name"}
                        action: {type: string, description: "The route's path after /v1/, as in dead/retry"}
                        subject: {type: [string, "null"]}
                        details: {type: object, description: Parts of the request and of its answer}
                        outcome: {enum: [done, refused, failed, unknown]}
                        error: {type: [string, "null"]}
                        waiting: {type: boolean, description: Only this node has it so far}
        default: *error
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
    post: {tags: [Access], summary: Deletes a user with its ACLs and quota, requestBody: *user_change, responses: *user_changed}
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
  /v1/quotas:
    get:
      tags: [Access]
      summary: The quotas
      responses:
        "200":
          description: In the order of their users
          content:
            application/json:
              schema: {type: object, required: [quotas], properties: {quotas: {type: array, items: &quota {$ref: "#/components/schemas/Quota"}}}}
        default: *error
  /v1/quotas/set:
    post:
      tags: [Access]
      summary: Sets the rates that are given, and removes those that are null
      requestBody: {required: true, content: {application/json: {schema: *quota}}}
      responses:
        "200": {description: The user's quota, content: {application/json: {schema: *quota}}}
        default: *error

components:
  securitySchemes:
    password: {type: http, scheme: basic}
    certificate: {type: mutualTLS}
    session: {type: apiKey, in: cookie, name: waltide-XXXXXXXX, description: Set by /v1/sign-in. The name's ending differs between clusters.}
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
    Quota:
      type: object
      required: [user]
      properties:
        user: {type: string, description: "* for the default"}
        produce: &byte_rate {type: [integer, string, "null"], description: 'Bytes a second at each broker, or "unlimited"'}
        fetch: *byte_rate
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
    Health:
      type: object
      description: That of the whole status has only the problems that no source or sink has
      required: [level, label, problems]
      properties:
        level: &level {enum: [ok, idle, busy, unknown, warning, critical]}
        label: {type: string, description: A word or two for people}
        problems:
          type: array
          description: The worst first
          items: {type: object, properties: {level: *level, kind: *text, message: *text, fix: *text}}
    Source:
      type: object
      required: [name, pipeline, state, error, standby, events, rate, nodes, recent_errors, warnings, tables, wal_held_bytes]
      properties:
        name: *text
        pipeline: *text
        state: &state {enum: [starting, preparing, copying, streaming, retrying, paused, failed]}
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
        health: *health
        delays: &delays
          type: array
          description: Where its time goes while it is behind, and what makes a source's slot keep WAL
          items:
            type: object
            properties: {message: *text, fix: *maybe_text, passing: {type: boolean, description: It passes by itself}}
        tables: &tables {type: array, items: {$ref: "#/components/schemas/Table"}}
        wal_held_bytes: {type: [integer, "null"], description: The WAL that the slot keeps on the server}
        slot_lost: {type: boolean, description: "Only while it is paused, and its slot has been dropped or invalidated"}
        lag_seconds: {type: [number, "null"], description: The age of the oldest commit that is not yet in the log. Null if that is not known.}
        row_store_bytes: *maybe_integer
        unrouted_events: {type: integer, description: "Rows of its outboxes that went to their tables' own topics, since it started on its node"}
        routing_warnings: {type: array, items: {type: string}, description: "Of such rows, and of logical messages that were left out. They are among its `warnings` too."}
        unfit_tables: {type: array, items: {type: string}, description: "Of tables that do not fit their outbox's settings or their `key`. They are among its `warnings` too."}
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
        copies:
          type: array
          description: Why tables are being read, with an entry for each reason
          items:
            type: object
            properties:
              activity: {enum: [copying, waiting, comparing, filling]}
              reason: *text
              tables: {type: array, items: {type: string}, description: The first few}
              table_count: *integer
              message: {type: string, description: All of this as a sentence}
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
        health: *health
        delays: *delays
        tables: *tables
        target: {type: string, description: "Its kind, by the key that names it in a pipeline file, such as postgres or webhook"}
        target_title: {type: string, description: "What people call that kind. Absent, as is the family, if this node does not know the kind."}
        target_family: {type: string, description: "database for a replica, keyed for ClickHouse, search and caches, and hook for a sink that has replay and dead letters"}
        from: {type: array, items: {type: string}, description: The topics that it reads}
        workers: *integer
        lag_events: {type: [integer, "null"], description: "Events that it has yet to handle, before filtering. Null if the brokers do not answer."}
        lag_seconds: {type: [number, "null"], description: "The age of the oldest commit at its sources that it has yet to handle. Null if that is not known, as when it waits for a source."}
        retention_used: {type: [number, "null"], description: The share of a topic's retention that the lag has used up}
        connections: {type: integer, description: "A database sink's connections to its target, without those that build indexes"}
        next_attempt: {type: [string, "null"], description: "When a failing hook next tries, in ISO 8601"}
        reply: {type: string, description: "While a hook's deliveries fail, the start of the last reply, without secrets"}
        requests:
          type: object
          description: A hook's requests in the last minute, or its last 1,000 if there were more
          properties: {count: *integer, failed: *integer, median_seconds: {type: number}, p99_seconds: {type: number}}
        batch_wait_seconds: {type: number, description: The lag that a hook's `batch` asks for}
        missing_table: {type: object, properties: {message: *text, fix: *text}}
        stopped_by_gap: {type: boolean, description: It sends nothing until its gaps are accepted}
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
      properties: {id: {type: string, description: It changes when the gap grows}, tables: *texts, from: *maybe_text, to: *maybe_text, reason: *text, text: *text, keys: {type: array, items: {type: object}}}
    DeadLetter:
      type: object
      properties:
        format: *integer
        number: {type: integer, description: "The letter's own, whereas `id` is its event's"}
        id: *text
        table: *maybe_text
        operation: {enum: [insert, update, delete, truncate, copy, null]}
        key: {type: [string, "null"], description: "As in `id=42`. A plain record's is as it was written, or in hex."}
        transaction:
          type: object
          description: "With `per: transaction`"
          properties: {id: *text, part: *integer, last: *boolean, events: *integer}
        supplement: {type: string, description: "What an event in Debezium's format lacks, or writes differently"}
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
        cut: {type: boolean, description: "Only the start is here: 256 kB of a value, 4 kB of anything else. /v1/topics/record has the whole."}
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
        headers: {type: array, description: "On a page, the first 64", items: {type: object, properties: {name: *bytes, value: *bytes}}}
        change:
          type: object
          description: Only for a source's event in a table's topic. It is the same in every format.
          properties:
            op: {enum: [insert, update, delete, truncate, read]}
            id: *text
            columns:
              type: array
              description: "`before` and `after` are PostgreSQL's text, null for NULL, and absent if the event does not hold them"
              items: {type: object, properties: {name: *text, type: *text, key: *boolean, changed: *boolean, before: *bytes, after: *bytes}}
        change_error: {type: string, description: Why an event has no `change`}
        avro:
          type: object
          description: For a key or a value that starts as Avro does in Confluent's framing
          properties:
            key: &avro_part
              type: object
              description: It has `json`, or an `error` if it cannot be read
              properties: {schema_id: *integer, json: *bytes, error: *text}
            value: *avro_part
    Cluster:
      type: object
      properties:
        cluster_id: *maybe_text
        node_id: {type: integer, description: The node that answers}
        leader: {type: [integer, "null"], description: "The controllers' leader, if this node hears one"}
        stale: {type: boolean, description: "It hears none, so the nodes' states and every count are only the last that it knew"}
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
