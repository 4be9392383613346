COPY (FROM 'lineitem.parquet' ORDER BY l_shipdate, l_orderkey) TO $part
