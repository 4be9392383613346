SELECT orders, count(*)
FROM (SELECT count(o_custkey) AS orders
      FROM 'customer.parquet' LEFT JOIN 'orders.parquet'
        ON c_custkey = o_custkey AND o_comment NOT LIKE '%special%requests%'
      GROUP BY c_custkey)
GROUP BY orders
ORDER BY orders
