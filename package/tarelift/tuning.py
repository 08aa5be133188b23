"""The statistical constants that no formula gives, and how each was chosen.

Constants that only set a grid's or an iteration's precision stand beside their code.
"""

# The prior over references. These were set by hand, for the least quantile error in `benchmarks.accuracy`.
# A component's log scale, in rough spreads. The sd is for one component, then for a mixture.
LOG_SCALE_MEAN, LOG_SCALE_SD = 0.85, (1.1, 0.9)
# The log odds of a spike at zero.
SPIKE_MEAN, SPIKE_SD = 0.5, 1.3
# A median within NEAR_ZERO spreads of zero gains these odds.
NEAR_ZERO, NEAR_ZERO_ODDS = 0.15, 3.0
# At this many experiments the normal has these extra odds, which fall with the cube of their number.
FEW_FOR_SHAPE, NORMAL_ODDS = 25, 13
# The power of each candidate's evidence in the average over candidates.
CREDENCE = 0.7

# SIMEX's correction, set in the same way.
# A remainder is kept as far as its square, smoothed over this many normal scores, exceeds this multiple of
# its variance. The bar doubles at FEW_FOR_TAILS experiments.
REMAINDER_BANDWIDTH, REMAINDER_BAR, FEW_FOR_TAILS = 0.8, 2.0, 80
# The share of a dropped remainder's variance that the bands keep, from no experiments to very many, and
# the number at which it is half way. Set so that 90% bands cover at least 85% on smooth shapes.
REMAINDER_DOUBT, MANY_FOR_REFERENCE = (0.15, 0.75), 8000
