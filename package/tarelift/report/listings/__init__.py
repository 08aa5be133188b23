"""The page's tables."""

from tarelift.report.listings import of_checks, of_experiments, of_metrics
from tarelift.report.listings.listing import Listing
from tarelift.report.outputs import Outputs
from tarelift.report.overview import Overview


def listings(outputs: Outputs, overview: Overview) -> dict[str, Listing]:
    """By the name that the views know them by, those that most deserve the room first."""
    level = overview.scope.level
    found = {
        "effects": of_experiments.effects(outputs, overview),
        "metrics": of_metrics.metrics(overview),
        "groups": of_checks.groups(level),
        "inputs": of_checks.inputs(),
        "issues": of_checks.issues(),
        "findings": of_checks.findings(overview),
        "teams": of_metrics.impact("team", overview),
        "periods": of_metrics.impact("period", overview),
        "levels": of_metrics.levels(),
        "backtests": of_metrics.backtests(),
        "pairs": of_metrics.pairs(),
        "plans": of_metrics.plans(),
        "rules": of_metrics.rules(),
        "markets": of_experiments.markets(),
        "placebos": of_checks.placebos(level),
        "segments": of_experiments.segments(level),
        "looks": of_experiments.looks(level),
    }
    of_launches = ("backtests", "teams", "periods", "levels", "plans", "rules")
    return {name: own for name, own in found.items() if overview.kind != "studies" or name not in of_launches}
