SELECT sum(l_quantity)::BIGINT,
       round(sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) / 1e3)::BIGINT,
       count(*)
FROM 'lineitem.csv'
WHERE l_shipdate <= DATE '1998-09-02'
GROUP BY l_returnflag, l_linestatus
ORDER BY l_returnflag, l_linestatus
