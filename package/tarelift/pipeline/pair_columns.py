"""One metric's rows of the table of pairs: how its true effects go with those of the metrics it draws on."""

from typing import Any

import numpy as np

from tarelift.pipeline.related import Related
from tarelift.tables.layouts import SCHEMAS


def pair_rows(related: Related, metric: int) -> dict[str, Any]:
    estimates, rows = related.estimates, []
    if kin := related.kin(metric):
        place = kin.metrics.index(estimates.metrics[metric])
        pairs = kin.family.pairs(estimates.settings.interval_level)
        by_other = zip(kin.metrics, *(column[place].tolist() for column in pairs), strict=True)
        rows = [row for index, row in enumerate(by_other) if index != place]
    for name, side in related.links(metric).twins.items():
        both = [estimates.finished.within(estimates.rows_of(x)).first for x in (metric, related.number[name])]
        _, *places = np.intersect1d(estimates.idea[both[0]], estimates.idea[both[1]], return_indices=True)
        own, other = (
            estimates.experiments.numbers("std_error")[x[at]] for x, at in zip(both, places, strict=True)
        )
        rows.append((name, len(own), side, side, side, side, side * np.nanmedian(own / other)))
    return dict(zip(SCHEMAS["metric_pairs"].names[1:], zip(*sorted(rows), strict=True), strict=False))
