"""`python -m tarelift.spark` prints the path of the job to give to `spark-submit`."""

from pathlib import Path

print(Path(__file__).with_name("job.py"))
