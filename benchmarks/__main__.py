"""`python -m benchmarks [NAME ...]` runs the named modules, or all, and prints a Markdown table."""

import importlib
import pkgutil
import sys
from pathlib import Path

names = sys.argv[1:] or [
    module.name
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if module.name.startswith("bench_")
]
print("| job | measure | result | target | met |\n|---|---|---|---|---|")
for name in names:
    for row in importlib.import_module(f"benchmarks.bench_{name.removeprefix('bench_')}").run():
        print(row, flush=True)
