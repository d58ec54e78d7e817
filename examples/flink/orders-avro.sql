-- The shop's orders as a Flink table, from the topic that source-avro.yaml writes.
CREATE TABLE orders (
  id BIGINT,
  customer_id INT,
  total DECIMAL(10, 2),
  status STRING,
  PRIMARY KEY (id) NOT ENFORCED
) WITH (
  'connector' = 'kafka',
  'topic' = 'shop.public.orders',
  'properties.bootstrap.servers' = '127.0.0.1:9092',
  'scan.startup.mode' = 'earliest-offset',
  'format' = 'debezium-avro-confluent',
  'debezium-avro-confluent.url' = 'http://127.0.0.1:8470/registry'
);
