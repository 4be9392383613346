SELECT sum(o_totalprice)
FROM 'customer.parquet' JOIN 'orders.parquet' ON c_name = printf('Customer#%09d', o_custkey)
GROUP BY c_mktsegment
ORDER BY c_mktsegment
