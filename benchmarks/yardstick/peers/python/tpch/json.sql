SELECT sum(o_totalprice)
FROM 'orders.jsonl'
GROUP BY o_orderpriority
ORDER BY o_orderpriority
