"""Where Tarelift's own dbt project is."""

from pathlib import Path


def project_folder() -> Path:
    """The copy that the wheel carries, or else the checkout that this file is in."""
    package = Path(__file__).parent
    return carried if (carried := package / "project").is_dir() else package.parents[1]
