-- The inputs of the jobs on a company's records. `scaled(n)` is n at scale 1.

-- name: everyday
CREATE TABLE events AS SELECT
    md5((i % scaled(1800000))::VARCHAR) id,
    (hash(i) % scaled(200000))::BIGINT person,
    to_timestamp(1704067200 + i * 7919 % 31536000) "time",
    "time"::DATE "day",
    'kind-' || hash(i, 1) % 20 kind,
    (hash(i, 2) % 100000 / 100)::DECIMAL(12, 2) amount,
    {'os': ['ios', 'android', 'web'][1 + i % 3], 'version': (hash(i, 3) % 20)::INT} device,
    ['tag-' || hash(i, t) % 500 FOR t IN range((hash(i, 4) % 5)::INT)] tags
FROM range(scaled(2000000)) r(i);
COPY events TO 'events.parquet';
COPY events TO 'one-group.parquet' (ROW_GROUP_SIZE 100000000);
COPY events TO 'events.jsonl';
COPY events TO 'events.jsonl.gz' (FORMAT json);
COPY (SELECT *, person % scaled(5000) n FROM events LIMIT scaled(200000))
    TO 'small' (FORMAT json, PARTITION_BY n);

-- name: varied
CREATE TABLE orders AS SELECT
    md5('order' || i)::UUID id,
    (hash(i) % scaled(200000))::BIGINT person,
    to_timestamp(1704067200 + i * 7919 % 31536000) "time",
    "time"::DATE "day",
    ['open', 'paid', 'shipped', 'returned'][1 + (hash(i, 1) % 4)::INT] status,
    (hash(i, 2) % 100000 / 100)::DECIMAL(12, 2) amount,
    ['tag-' || hash(i, t) % 500 FOR t IN range((hash(i, 3) % 5)::INT)] tags,
    map(['channel', 'campaign'], ['c' || hash(i, 4) % 5, 'n' || hash(i, 5) % 900]) labels
FROM range(scaled(2000000)) r(i);
COPY orders TO 'orders.parquet';
COPY (SELECT id, person, "time", "day", status, amount FROM orders) TO 'orders.csv';
COPY (SELECT id AS order_id, (amount / 2)::DECIMAL(12, 2) paid FROM orders WHERE status <> 'open'
      ORDER BY hash(id)) TO 'payments.parquet';
COPY (SELECT i person, 'Person ' || i "name", 'country-' || hash(i) % 40 country
      FROM range(scaled(200000)) r(i)) TO 'people.parquet';
COPY (SELECT (hash(i) % scaled(200000))::BIGINT person, i "number", CASE hash(i, 1) % 4
          WHEN 0 THEN json_object('type', 'buy', 'amount', (hash(i, 2) % 100000 / 100)::DECIMAL(12, 2)::VARCHAR)
          WHEN 1 THEN json_object('type', 'search', 'text', 'word ' || hash(i, 3) % 5000)
          ELSE json_object('type', 'view', 'page', '/item/' || hash(i, 4) % 9000, 'seconds', i % 60)
      END "action" FROM range(scaled(1000000)) r(i)) TO 'actions.jsonl';
COPY (SELECT i person, [((hash(i, d) % 2001)::INT - 1000)::FLOAT / 1024 FOR d IN range(256)] vector
      FROM range(scaled(200000)) r(i)) TO 'embeddings.parquet' (ROW_GROUP_SIZE 16384);
COPY (SELECT i id, array_to_string(
          ['w' || hash(i % scaled(70000), w) % 30000 FOR w IN range(100 + (hash(i % scaled(70000)) % 700)::INT)], ' ') "text"
      FROM range(scaled(100000)) r(i)) TO 'documents.parquet' (ROW_GROUP_SIZE 8192);

-- name: daily
COPY (SELECT i % 6 part, CASE WHEN i % 10007 = 0 THEN '{"id": "cut short ' || i ELSE to_json({
        'id': md5((i % scaled(2700000))::VARCHAR),
        'person': 'person-' || CASE WHEN hash(i % scaled(2700000)) % 3 < 2 THEN 0
                                    ELSE hash(i % scaled(2700000), 1) % scaled(100000) END,
        'time': strftime(make_timestamp(1709251200000000 + i * 7919 % 604800000 * 1000), '%Y-%m-%dT%H:%M:%S.%gZ'),
        'product': (hash(i, 2) % 1000)::INT,
        'amount': CASE WHEN hash(i, 3) % 4 > 0 THEN (hash(i, 4) % 100000 / 100)::DECIMAL(12, 2) END,
        'discount': CASE WHEN hash(i, 5) % 4 = 0 THEN (hash(i, 6) % 1000 / 100)::DECIMAL(12, 2) END,
        'device': {'os': ['ios', 'android', 'web'][1 + i % 3], 'version': (hash(i, 7) % 20)::INT},
        'labels': map(['channel', 'campaign'], ['c' || hash(i, 8) % 5, 'n' || hash(i, 9) % 900])
      })::VARCHAR END line FROM range(scaled(3000000)) r(i))
    TO 'events' (FORMAT csv, HEADER false, QUOTE '', ESCAPE '', DELIMITER '\t', COMPRESSION gzip,
                 PARTITION_BY part, FILE_EXTENSION 'json.gz');
COPY (SELECT i::INT product, 'category-' || i % 25 category FROM range(1000) r(i)) TO 'products.csv';
