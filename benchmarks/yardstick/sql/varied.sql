-- The jobs of `src/bin/varied`, for DuckDB. `$out` is the folder for their output.

-- name: values
COPY (FROM 'actions.jsonl' QUALIFY row_number() OVER (PARTITION BY person ORDER BY number DESC) = 1)
TO ($out || '/part-0.json')

-- name: enums
SELECT count(*), sum(spent) FROM (
    SELECT sum(action.amount::DECIMAL(12, 2)) spent FROM 'actions.jsonl' GROUP BY person
    HAVING min(number) FILTER (action.type = 'search') < min(number) FILTER (action.type = 'buy'))

-- name: uuids
SELECT count(*), sum(amount - paid)
FROM 'orders.parquet' o JOIN 'payments.parquet' p ON o.id = p.order_id WHERE status <> 'returned'

-- name: jiff
SELECT count(*), sum(epoch(latest)::BIGINT)
FROM (SELECT max(time) latest FROM 'orders.parquet' GROUP BY person, day)

-- name: time
SELECT sum(epoch(last)::BIGINT - epoch(first)::BIGINT)
FROM (SELECT min(time) "first", max(time) "last" FROM 'orders.parquet' GROUP BY person)

-- name: big-decimal
SELECT max(total) FROM (SELECT sum(amount) total FROM 'orders.parquet' GROUP BY person)

-- name: sets
SELECT sum(n) FROM (
    SELECT count(DISTINCT tag) n FROM (SELECT person, unnest(tags) tag FROM 'orders.parquet')
    GROUP BY person)

-- name: maps
COPY (SELECT id, labels, name, country FROM 'orders.parquet' JOIN 'people.parquet' USING (person))
TO ($out || '/part-0.parquet')

-- name: top-three
SELECT sum(list_sum(top)) FROM (SELECT max(amount, 3) top FROM 'orders.parquet' GROUP BY person)

-- name: embeddings
COPY (SELECT person, country, vector FROM 'embeddings.parquet' JOIN 'people.parquet' USING (person))
TO ($out || '/part-0.parquet')

-- name: documents
COPY (SELECT min(id) id, text FROM 'documents.parquet' GROUP BY text) TO ($out || '/part-0.parquet')

-- name: csv-in
SELECT count(*), sum(amount::DECIMAL(12, 2)) FROM 'orders.csv'
WHERE status = 'paid' AND day >= DATE '2024-07-01' AND hour(time) < 12

-- name: csv-out
COPY (SELECT id, person, time, day, status, amount FROM 'orders.parquet') TO ($out || '/part-0.csv')

-- name: json-out
COPY (FROM 'orders.parquet') TO ($out || '/part-0.json')
