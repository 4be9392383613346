SELECT c_name, o_orderkey
FROM 'customer.parquet' JOIN 'orders.parquet' ON c_custkey = o_custkey
WHERE o_orderkey IN (SELECT l_orderkey FROM 'lineitem.parquet'
                     GROUP BY l_orderkey HAVING sum(l_quantity) > 300)
ORDER BY o_totalprice DESC
LIMIT 10
