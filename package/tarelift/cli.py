"""The `tarelift` command."""

import argparse
from pathlib import Path

import duckdb


def main() -> None:
    parser = argparse.ArgumentParser(prog="tarelift")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("summary", help="print a few results").add_argument("database", type=Path)
    database = parser.parse_args().database
    with duckdb.connect(database, read_only=True) as con:
        print("What launches claimed, and what they likely delivered:")
        con.sql(
            "select metric, n_launches, claimed_total::float as claimed, shrunk_total::float as delivered "
            "from tarelift__impact where team = 'all' and period = 'all' order by metric"
        ).show()
    print(f"The tables are in {database.resolve()}")
