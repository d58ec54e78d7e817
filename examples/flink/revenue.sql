-- Keeps each customer's revenue, and a changelog of the paid orders, in two topics. Both are written exactly once.
-- It reads the table that orders-json.sql or orders-avro.sql defines.

-- The sinks commit their transactions at each checkpoint.
SET 'execution.checkpointing.interval' = '2 s';
SET 'execution.checkpointing.externalized-checkpoint-retention' = 'RETAIN_ON_CANCELLATION';
-- A row that is copied while it changes, or copied again, comes twice. With this, Flink counts it once.
SET 'table.exec.source.cdc-events-duplicate' = 'true';

CREATE TABLE revenue (
  customer_id INT,
  orders BIGINT,
  total DECIMAL(38, 2),
  PRIMARY KEY (customer_id) NOT ENFORCED
) WITH (
  'connector' = 'upsert-kafka',
  'topic' = 'revenue',
  'properties.bootstrap.servers' = '127.0.0.1:9092',
  'key.format' = 'json',
  'value.format' = 'json',
  'value.json.encode.decimal-as-plain-number' = 'true',
  'sink.delivery-guarantee' = 'exactly-once',
  'sink.transactional-id-prefix' = 'revenue'
);

CREATE TABLE paid_orders (
  id BIGINT,
  customer_id INT,
  total DECIMAL(10, 2)
) WITH (
  'connector' = 'kafka',
  'topic' = 'paid-orders',
  'properties.bootstrap.servers' = '127.0.0.1:9092',
  'key.format' = 'json',
  'key.fields' = 'id',
  'value.format' = 'debezium-json',
  'value.debezium-json.encode.decimal-as-plain-number' = 'true',
  'sink.delivery-guarantee' = 'exactly-once',
  'sink.transactional-id-prefix' = 'paid-orders',
  -- Reuses a few transactional ids. By default, as above, each checkpoint has a new one.
  'sink.transaction-naming-strategy' = 'POOLING'
);

EXECUTE STATEMENT SET
BEGIN
  INSERT INTO revenue SELECT customer_id, COUNT(*), SUM(total) FROM orders WHERE status = 'paid' GROUP BY customer_id;
  INSERT INTO paid_orders SELECT id, customer_id, total FROM orders WHERE status = 'paid';
END;
