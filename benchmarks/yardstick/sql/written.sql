-- For each job that writes files, the query over those that gives its digest.

-- name: everyday/latest
SELECT count(*), sum(hash(id, person, epoch_us(time), day, kind, amount, device.os, device.version, tags))
FROM read_parquet('part-*')

-- name: everyday/by-day
SELECT count(*), sum(hash(id, person, epoch_us(time), day, kind, amount, device.os, device.version, tags))
FROM '*/*.parquet'

-- name: everyday/sorted
SELECT count(*), sum(hash(person, epoch_us(time), kind, amount)), count(*) FILTER (is_early) FROM (
    SELECT *, lag(kind) OVER w > kind OR lag(kind) OVER w = kind AND lag(time) OVER w > time is_early
    FROM read_parquet('part-*', filename = true, file_row_number = true)
    WINDOW w AS (ORDER BY filename, file_row_number))

-- name: varied/values
SELECT count(*), sum(hash(person, number, action.type, action.amount, action.text, action.page))
FROM read_json('part-*')

-- name: varied/maps
SELECT count(*), sum(hash(id, labels['channel'], labels['campaign'], name, country))
FROM read_parquet('part-*')

-- name: varied/embeddings
SELECT count(*), sum(hash(person, country, vector)) FROM read_parquet('part-*')

-- name: varied/documents
SELECT count(*), sum(hash(id, text)) FROM read_parquet('part-*')

-- name: varied/csv-out
SELECT count(*), sum(hash(id::UUID, person, epoch_us(time::TIMESTAMPTZ), day, status, amount::DECIMAL(12, 2)))
FROM read_csv('part-*')

-- name: varied/json-out
SELECT count(*), sum(hash(id, person, epoch_us(time), day, status, amount, tags, labels['campaign']))
FROM read_json('part-*', columns = {
    id: 'UUID', person: 'BIGINT', time: 'TIMESTAMPTZ', day: 'DATE', status: 'VARCHAR',
    amount: 'DECIMAL(12, 2)', tags: 'VARCHAR[]', labels: 'MAP(VARCHAR, VARCHAR)'})

-- name: daily/load
SELECT count(*),
    sum(hash(id, person, epoch_us(time), date, session, category, amount, discount, device.os, labels['campaign'])),
    count(*) FILTER (is_early),
    (SELECT count(*) FROM read_csv('bad/part-*', columns = {line: 'VARCHAR'}, auto_detect = false,
                                   delim = '\t', quote = '', header = false))
FROM (SELECT *, lag(time) OVER (ORDER BY filename, file_row_number) > time is_early
      FROM read_parquet('visits/*/*.parquet', filename = true, file_row_number = true))
