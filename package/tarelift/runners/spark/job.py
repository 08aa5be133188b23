"""The job for `spark-submit`: the vars of a dbt run in, a Parquet folder for each output table out."""

import sys
from argparse import ArgumentParser
from functools import reduce
from pathlib import Path

import yaml
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from tarelift.errors import InputError
from tarelift.estimates.run_design import run_design
from tarelift.runners.spark.cluster import analyze_in_cluster
from tarelift.runners.spark.data_frames import apply_in_cluster, as_frame, as_ibis
from tarelift.settings import Settings, parse_settings


def run(session: SparkSession, settings: Settings, out: str) -> None:
    """Nothing is written until every fit has succeeded."""
    given = {role: getattr(settings, role) for role in ("experiments", "placebos", "units", "panel")}
    inputs = {
        role: _open(session, where, f"tarelift_{role}") for role, where in given.items() if where is not None
    }
    if not inputs.keys() - {"placebos"}:
        raise InputError("Set `tarelift_experiments`, `tarelift_units` or `tarelift_panel`.")
    if "placebos" in inputs and settings.placebos == settings.experiments:
        inputs["placebos"] = inputs["experiments"]
    for kind in inputs.keys() & {"units", "panel"}:
        table = as_ibis(inputs[kind])
        inputs[kind] = run_design(table, kind, settings, f"the {kind}", apply=apply_in_cluster)
    for name, table in analyze_in_cluster(inputs, settings, set_aside=True).tables.items():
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
