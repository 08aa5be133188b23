"""`python -m tarelift.spark` prints the path of the job to give to `spark-submit`."""

from pathlib import Path

if __name__ == "__main__":
    print(Path(__file__).parent / "runners" / "spark" / "job.py")
