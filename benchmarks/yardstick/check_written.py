"""Print the digest of the files that a workload wrote to OUT_DIR."""

import argparse
import os

import duckdb

from layout import named_queries


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload")
    parser.add_argument("out_dir")
    args = parser.parse_args()
    os.chdir(args.out_dir)
    duckdb.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    print(*duckdb.execute(named_queries("written")[args.workload]).fetchall()[0])


if __name__ == "__main__":
    main()
