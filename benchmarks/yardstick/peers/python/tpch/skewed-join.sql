SELECT sum(l_quantity)::BIGINT
FROM 'lineitem.parquet' JOIN 'supplier.parquet'
  ON s_suppkey = CASE WHEN l_quantity <= 25 THEN 1 ELSE l_suppkey END
GROUP BY s_nationkey
ORDER BY s_nationkey
