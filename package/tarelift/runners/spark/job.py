"""The job for `spark-submit`: the vars of a dbt run in, a Parquet folder for each output table out."""

import sys
from argparse import ArgumentParser
from functools import reduce
from pathlib import Path

import yaml
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from tarelift.errors import InputError
from tarelift.estimates.design_tables import estimate_design
from tarelift.runners.spark.cluster import analyze_in_cluster
from tarelift.runners.spark.data_frames import apply_in_cluster, as_frame, as_ibis
from tarelift.settings import Settings, parse_settings


def run(session: SparkSession, settings: Settings, out: str) -> None:
    """Nothing is written until every fit has succeeded."""
    parts: dict[str, list[DataFrame]] = {"experiments": [], "placebos": [], "issues": []}
    for role in ("experiments", "placebos", "units", "panel"):
        if (where := getattr(settings, role)) is None:
            continue
        frame = _open(session, where, f"tarelift_{role}")
        if role in ("units", "panel"):
            for name, table in (
                estimate_design(as_ibis(frame), role, settings, apply_in_cluster)._asdict().items()
            ):
                parts[name].append(as_frame(table))
        else:
            parts[role].append(frame)
    if not parts["experiments"]:
        raise InputError("Set `tarelift_experiments`, `tarelift_units` or `tarelift_panel`.")
    experiments, placebos, issues = (
        reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), own) if own else None
        for own in parts.values()
    )
    tables = analyze_in_cluster(experiments, placebos, settings).tables
    for name, table in (tables if issues is None else tables | {"input_issues": issues}).items():
        as_frame(table).write.parquet(f"{out.rstrip('/')}/tarelift__{name}", mode="overwrite")


def _open(session: SparkSession, where: str | list[str], setting: str) -> DataFrame:
    paths = where if isinstance(where, list) else [where]
    try:
        if any("/" in path or path.lower().endswith((".parquet", ".pq")) for path in paths):
            return session.read.parquet(*paths)
        return reduce(DataFrame.unionByName, map(session.table, paths))
    except AnalysisException as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"Can't open `{setting}`: {cause} Give a Parquet path or a table's name.") from None


def main() -> None:
    parser = ArgumentParser(prog="tarelift spark job", description=__doc__)
    parser.add_argument("--vars", type=Path, required=True, help="a YAML file of tarelift_* vars")
    parser.add_argument("--out", required=True, help="the folder or URL to write the tables under")
    arguments = parser.parse_args()
    try:
        given = yaml.safe_load(arguments.vars.read_bytes())
        if not isinstance(given, dict):
            raise InputError(f"{arguments.vars} must hold vars, such as `tarelift_units: logs.units`.")
        settings = parse_settings(given, prefix="tarelift_")
        with SparkSession.builder.appName("tarelift").getOrCreate() as session:
            run(session, settings, arguments.out)
    except (InputError, OSError, yaml.YAMLError) as error:
        sys.exit(f"Tarelift stopped: {error}")


if __name__ == "__main__":
    main()
