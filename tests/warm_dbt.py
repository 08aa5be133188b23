"""Imported once by the process from which the tests' dbt runs are forked, to spare each its start-up."""

import gc
from importlib import import_module
from tempfile import TemporaryDirectory

from dbt.cli.main import dbtRunner
from dbt_common.tests import enable_test_caching

from tests.support import ROOT

for module in (
    "dbt.task.build",
    "ibis.backends.duckdb",
    "tarelift.runners.dbt.refit",
    "tarelift.runners.dbt.inputs",
):
    import_module(module)

# dbt then keeps the syntax tree of each macro that it has seen; every run still parses for itself.
# The static parser stays off here because its threads would not survive a fork.
enable_test_caching()
with TemporaryDirectory() as scratch:
    places = [f"--project-dir={ROOT}", f"--profiles-dir={ROOT}", f"--target-path={scratch}"]
    dbtRunner().invoke(["parse", "--quiet", "--log-level-file=none", "--no-static-parser", *places])
gc.freeze()
