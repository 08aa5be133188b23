"""The public tables' types and descriptions, as the dbt project declares them."""

from functools import cache
from typing import Any

import yaml

from tarelift.dbt_project import project_folder


@cache
def contracts() -> dict[str, dict[str, Any]]:
    """By name, each table's `description`, and its `columns`: a `name`, `data_type` and `description`."""
    files = [file for part in ("marts", "history") for file in project_folder().glob(f"models/{part}/*.yml")]
    models = (model for file in files for model in yaml.safe_load(file.read_bytes())["models"])
    return {model["name"]: model for model in sorted(models, key=lambda model: model["name"])}
