"""A dbt properties file that declares the tables in `write_to`, for a project on the other warehouse."""

from pathlib import Path
from typing import Any

import jinja2
import yaml

from tarelift.dbt_project import project_folder
from tarelift.errors import InputError
from tarelift.runners.contracts import contracts

_HEADING = "# Written by `tarelift sources`, which replaces it. Run that again after an upgrade.\n"


def write_sources(schema: str, out: Path) -> None:
    from tarelift.settings import parse_settings

    parse_settings({"write_to": schema})
    if out.exists() and not out.read_bytes().startswith(_HEADING.strip().encode()):
        raise InputError(f"{out} is there already, and Tarelift did not write it. Give --out another name.")
    test = (project_folder() / "data_tests/tarelift__keys_are_unique.sql").read_text(encoding="utf-8")
    keys = vars(jinja2.Template(test).make_module({"ref": str}))["keys"]
    tables = [
        _table(contract, key.split(", ") if (key := keys.get(name.removeprefix("tarelift__"))) else [])
        for name, contract in contracts().items()
    ]
    source = {"name": "tarelift", "schema": schema, "description": "Tarelift's results.", "tables": tables}
    text = yaml.safe_dump({"version": 2, "sources": [source]}, sort_keys=False, allow_unicode=True, width=110)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(_HEADING + text, encoding="utf-8")


def _table(contract: dict[str, Any], key: list[str]) -> dict[str, Any]:
    table = {"name": contract["name"], "description": contract["description"]}
    if key:
        # dbt's own test takes an expression, so the project needs no other package.
        joined = "concat(" + ", '|~|', ".join(key) + ")"
        table["data_tests"] = [
            {"unique": {"name": f"{contract['name']}_has_unique_keys", "column_name": joined}}
        ]
    columns = [
        {"name": column["name"], "description": column["description"]}
        | ({"data_tests": ["not_null"]} if column["name"] in key else {})
        for column in contract["columns"]
    ]
    return table | {"columns": columns}
