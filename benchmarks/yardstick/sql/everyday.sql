-- The jobs of `src/bin/everyday.rs`, for DuckDB. `$out` is the folder for their output.

-- name: nested
SELECT sum(len(tags)) FROM 'events.parquet' WHERE device.os = 'ios'

-- name: one-group
SELECT sum(len(tags)) FROM 'one-group.parquet' WHERE device.os = 'ios'

-- name: json
SELECT sum(len(tags)) FROM 'events.jsonl' WHERE device.os = 'ios'

-- name: json-gz
SELECT sum(len(tags)) FROM 'events.jsonl.gz' WHERE device.os = 'ios'

-- name: small-files
SELECT sum(len(tags)) FROM 'small/*/*.json' WHERE device.os = 'ios'

-- name: money
SELECT round(max(total))::BIGINT
FROM (SELECT sum(amount) total FROM 'events.parquet' WHERE epoch(time) >= 1710000000 GROUP BY kind)

-- name: absent
SELECT count(*)
FROM 'events.parquet' e ANTI JOIN (FROM 'events.parquet' WHERE kind = 'kind-0') z USING (person)

-- name: latest
COPY (FROM 'events.parquet' QUALIFY row_number() OVER (PARTITION BY id ORDER BY time DESC) = 1)
TO ($out || '/part-0.parquet')

-- name: by-day
COPY (FROM 'events.parquet') TO $out (FORMAT parquet, PARTITION_BY day)

-- name: sorted
COPY (SELECT person, time, kind, amount FROM 'events.parquet' ORDER BY kind, time)
TO ($out || '/part-0.parquet')
