"""Check that OUT_DIR's part files hold exactly the rows of `lineitem`, sorted."""

import argparse
import sys
from pathlib import Path

import duckdb

ROWS = """SELECT count(*), sum(hash(concat_ws('|', *COLUMNS(*)))) FROM (
              SELECT * REPLACE (l_quantity::DOUBLE AS l_quantity,
                                l_extendedprice::DOUBLE AS l_extendedprice,
                                l_discount::DOUBLE AS l_discount,
                                l_tax::DOUBLE AS l_tax)
              FROM read_parquet($1))"""
DISORDER = """SELECT count(*) FROM (
                  SELECT (l_shipdate, l_orderkey) AS own,
                         lag(own) OVER (ORDER BY filename, file_row_number) AS previous
                  FROM read_parquet($1, filename = true, file_row_number = true))
              WHERE previous IS NOT NULL AND own < previous"""


def answer(sql: str, files: Path) -> list[tuple[int, ...]]:
    return duckdb.execute(sql, [str(files)]).fetchall()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("out_dir", type=Path)
    args = parser.parse_args()
    parts = args.out_dir / "part-*"
    if answer(DISORDER, parts) != [(0,)]:
        sys.exit("the output is not in order")
    if answer(ROWS, parts) != answer(ROWS, args.data_dir / "lineitem.parquet"):
        sys.exit("the output does not hold the same rows as the input")


if __name__ == "__main__":
    main()
