"""Quoting for the DuckDB statements that take no parameters, so that users' text stays text."""


def identifier(*path: str) -> str:
    """A name, or the parts of a qualified one."""
    return ".".join('"' + name.replace('"', '""') + '"' for name in path)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
