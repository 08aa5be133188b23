import shlex
import sys
from importlib import import_module
from importlib.metadata import distributions


def model(dbt, session):
    """What is installed where dbt runs. It must work without the library, so it is not part of it."""
    version = fault = None
    try:
        version = getattr(import_module("tarelift"), "__version__", None)
        # The top level is lazy, so it would hide a missing dependency.
        import_module("tarelift.runners.dbt.refit")
    except ImportError as error:
        fault = str(error)
    python = shlex.quote(sys.executable)
    # Looking for pip as a module turns off setuptools' distutils, which PyTensor needs on Python 3.11.
    has_pip = any(distributions(name="pip"))
    installer = f"{python} -m pip install" if has_pip else f"uv pip install --python {python}"
    return session.sql(
        "select ?::varchar as version, ?::varchar as fault, ? as installer",
        params=[version, fault, installer],
    )
