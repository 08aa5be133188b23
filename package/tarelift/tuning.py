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
# Beside that normal, and as likely, stands a quiet one about zero: the sd of its mean and its median scale,
# in typical standard errors. Set so that 90% intervals cover small corpora both with and without effects.
QUIET_MEAN_SD, QUIET_SCALE, QUIET_LOG_SCALE_SD = 0.2, 0.5, 0.7
# Its extra odds where a drawer hides the bulk, set in the same way.
QUIET_DRAWER_ODDS = 2.0
# An estimate counts fully in the fit up to the first of these, in sds from the rest, and not at all past the
# second. A t with 3 degrees of freedom passes the first once in 40,000 draws.
STRANGER_DISTANCES = (25, 60)
# Mixtures are admitted by degrees, as the chance of shapes other than the normal runs between these, either
# before the data or after. Set for speed: from 20 experiments they always are.
MIXTURE_SCREEN = (0.04, 0.1)
# The power of each candidate's evidence in the average over candidates.
CREDENCE = 0.7

# SIMEX's correction, set in the same way.
# A remainder is kept as far as its square, smoothed over this many normal scores, exceeds this multiple of
# its variance. The bar doubles at FEW_FOR_TAILS experiments.
REMAINDER_BANDWIDTH, REMAINDER_BAR, FEW_FOR_TAILS = 0.8, 2.0, 80
# The share of a dropped remainder's variance that the bands keep, from no experiments to very many, and
# the number at which it is half way. Set so that 90% bands cover at least 85% on smooth shapes.
REMAINDER_DOUBT, MANY_FOR_REFERENCE = (0.15, 0.75), 8000

# Habits. These priors were set by hand, for totals that hold on the programmes of
# tests/statistical/programmes.py at little cost where there is no habit.
# The chance that some tests stop early, and the shares of them that may.
STOPPING_CHANCE, PEEKING_SHARES = 0.35, (0.2, 0.5, 1.0)
# Looks, the z-score that stops the last, its power in the information left (0.5 is O'Brien and Fleming's
# boundary), and a prior weight. They span naive peeking at 10%, 5% and 1% and valid sequential tests.
BOUNDARIES = (
    (2, 1.96, 0, 1),
    (4, 1.96, 0, 2),
    (8, 1.96, 0, 1),
    (18, 1.96, 0, 2),
    (8, 1.645, 0, 1),
    (6, 2.35, 0, 1),
    (14, 2.65, 0, 1),
    (14, 3.05, 0, 0.5),
    (5, 2.04, 0.5, 0.5),
)
# The chance of stopping counts from the first of these, and in full from the second.
STOPPING_RAMP = (0.15, 0.9)
# Without a habit, the mean log standard error falls by this mean and sd times its variance times
# log(1 + z² / 3). The factor is about 1.5 where effects ignore the error, and 0 where they follow it.
ERROR_TREND = (1.15, 0.55)
# The sd by which a real rule's steps may differ from those of the nearest one here.
RULE_MISFIT = 0.2
# Without a habit, the log density of z is a sum of z, z² and sqrt(z² + 4), with these means and sds, and of
# bumps of this sd. That spans pure noise, fat tails and programmes of mostly real wins.
SCORE_MEANS, SCORE_SDS = (0, -0.05, -1.2), (0.6, 0.1, 1.0)
BUMP_SIZE = 0.4
# The sd in z of every boundary. A sharper one would let one test's small move shift a total by over 5%.
BOUNDARY_BLUR = 0.18
# No drawer, one that keeps only wins whole, and one that keeps all significant results. The second row
# is for tests that stop early, whose piles past both boundaries can't be told from the last kind.
DRAWER_CHANCES = ((0.85, 0.11, 0.04), (0.88, 0.12, 1e-12))
# The loss, which is minus the log of the share of losers recorded, is normal and at least LEAST_LOSS.
LOSS_MEAN, LOSS_SD, LEAST_LOSS = 1.7, 1.2, 0.4
# The full likelihood gives the loss an exponential prior instead, since some logs hold only wins.
MEAN_LOSS = 3.0
# Where tests also stop early, the doubt about their rule widens that about the loss by this share.
RULE_DOUBT = 0.9
# The sd that stopping adds to the log size of effects in totals, where no look or plan is given, for each
# unit of significant tests' mean earliness and times the root of the number of experiments.
STOPPED_SIZE_DOUBT = 7.5
# The chance that the step gives a drawer counts from the first of these, and in full from the second.
DRAWER_SCREEN = (0.18, 0.8)
# The most experiments that the evidence for habits counts.
MANY_FOR_HABITS = 4000
# A standard error counts as at most this far from the median, in logs: a factor of 55.
FARTHEST_LOG_ERROR = 4.0
# The z-scores from which errors that grow with the estimate count, and count in full: among all
# results, and among insignificant ones.
CURVATURE_RAMPS = (2.0, 3.5), (1.3, 2.8)

# Trends, set in the same way. Each prior is a mixture of normals, as chance, mean and sd.
EXPONENT_PRIOR = ((0.8, 0, 0), (0.2, 0.55, 0.45))
# For a term's part in the log ratio, and in the offset, which is in rough spreads.
TERM_PRIORS = (
    ((0.5, 0, 0), (0.17, 0, 0.2), (0.18, 0, 0.45), (0.15, 0, 1.0)),
    ((0.6, 0, 0), (0.2, 0, 0.15), (0.13, 0, 0.4), (0.07, 0, 1.0)),
)
# The sizes of a number's three waves, beside its line.
WAVE_SIZES = (0.4, 0.25, 0.15)
# A trend's chance counts from the first of these, and in full from the second.
TREND_RAMP = (0.2, 0.5)
# The least standard error of a coefficient.
TREND_MISFIT = 0.04

# The default priors for bias. The scale of a group's bias, in its unit: the write-up's, whose errors are 1.
BIAS_WIDTH = 2.0
# The odds that it has none. Set on a grid of simulated biases, for the most power beside clean placebos at
# which 90% intervals from 3 placebos cover about 84% at worst.
CLEAN_ODDS = 0.75
# The prior sd of the bias per unit of true effect: a method seldom shows under half of an effect.
SLOPE_SD = 0.3
# The prior mean of `inflation` - 1: ignoring clusters often doubles a standard error.
MEAN_EXCESS = 1.0
# A placebo whose standard error is this many times its group's smaller errors begins to lose its say in the
# unit, and at the second is left out: it has under a ten-thousandth of their precision.
NOISY_PLACEBO, IDLE_PLACEBO = 3.0, 100.0
# Unless its error is beyond this many standard errors, which chance gives one placebo in 16,000.
TELLING_Z = 4.0

# Averaging the placebo models. The prior odds of `student_t`, and of `inflated`, against `normal`: each
# leads only with a Bayes factor that Jeffreys calls strong.
RIVAL_ODDS = 0.1
# This many placebos are too few to show a rival.
FEW_FOR_RIVALS = 4
# A rival is admitted by degrees, as its score test runs between these. They were set so that about one normal
# group in twenty pays for fitting it. The score for kurtosis is taken over a bar, which grows by this much
# with each placebo up to this cap, because few placebos can't show a high kurtosis.
INFLATION_SCREEN, KURTOSIS_SCREEN, KURTOSIS_BAR = (1.7, 2.7), (0.9, 1.3), (1 / 12, 1.6)
# This much is taken off each model's weight, and off the chance of no bias, so that most groups carry only
# one model. Set for speed.
NEGLIGIBLE_MODEL, NEGLIGIBLE_CLEAN = 0.1, 0.001

# Overlapping placebos. This many are too few to show it. Neighbours overlap if their correlation is
# CORRELATED standard errors above 0 and their stride is above 2 + STRIDE_SLACK / n. Set so that independent
# placebos are thinned in under 1% of groups of 8, and about 0.1% of groups of 20.
FEW_FOR_OVERLAP, CORRELATED, STRIDE_SLACK = 7, 1.5, 40
# Placebos without standard errors must be correlated by this many standard errors, and by this much.
WANDERING = (3.0, 0.5)
# Each sign counts by degrees, between these multiples of its bar.
OVERLAP_ONSET = (0.3, 1.0)

# What the effect distribution receives. These were set by hand on simulated programmes, for totals that are
# right under real faults and that one placebo can't make jump.
# The sizes that a bias may have, in standard errors, when the evidence for it is weighed.
BIAS_SIZES = (0.35, 0.7, 1.4, 2.8)
# The odds of a mean bias without a spread, and of a spread without a mean, against both.
LONE_FAULT_ODDS = 0.5
# The prior odds of inflation, and the posterior chance from which it begins to count.
INFLATION_ODDS, INFLATION_ONSET = 0.4, 0.3
# The prior sd of its square less 1, which is that of doubled errors, and how far groups differ in that as a
# share of their metric's.
INFLATION_SIZE, INFLATION_SPREAD = 3.0, 0.5
# The prior chance of glitches, and the posterior chance from which they begin to count.
WILD_PRIOR, WILD_ONSET = 0.2, 0.3
# The least and the most share of glitches, and their least and most size in ordinary errors.
GLITCH_SHARES, GLITCH_SIZES = (0.002, 0.3), (2.0, 300.0)
# Where their sizes spread, the share beyond a size falls as this power of it: a Student-t's with 2.5 df.
GLITCH_SPREAD = 2.5
# A metric's rate of glitches counts as this many of a group's own.
GLITCHES_LENT = 3
# The most placebos' worth of evidence about glitches.
MOST_FOR_GLITCHES = 2000
# The fit against which glitches are judged cuts errors off at this many robust sds.
WINSOR_Z = 2.5
# Between these numbers of placebos a group comes to be judged by its own spread, and not its metric's.
OWN_SCALE = (3, 10)
# Each other group counts as this many placebos against a group's own bias variance, in its weights.
OWN_WEIGHTS = 4
# With more groups than this, one stands apart between these multiples of the scatter that has this chance.
FEW_FOR_APART, APART_ONSET, APART_CHANCE = 4, (1.5, 3.0), 1e-4
# At this factor on the variances, a group's posterior no longer says how sure its moments are.
PLAIN_INFLATION = 2.0
# Between these ratios of their doubt to the moments', the user's priors take over.
PRIORS_ONSET = (1.0, 0.7)

# Looks. The prior odds that each parameter has its value for a steady effect. Set so that a sound programme's
# forecasts lose little, while ASOS's 95 or so experiments a metric still show their wandering.
STEADY_ODDS = 3.0
# What pairs of looks teach counts in full from this many.
FEW_FOR_LOOKS = 10

# Backtests. A sound programme's total fails a check this often, and its coverage half as often.
FALSE_ALARMS = 0.01
# No model is exact, so in a large programme a check fails only if its total is off by this share, or its
# coverage by this much.
TOTAL_SLACK, COVERAGE_SLACK = 0.05, 0.03

# Metrics read together. These were set by hand, for the least error against an oracle on the programmes of
# tests/statistical/related.py and six others, at no cost where metrics are unrelated. Sizes are in each
# metric's rough spread.
# Two metrics must share this many variants. They are one measurement if the mean squared gap between their
# z-scores is under TWIN_GAP, which takes errors that correlate at 0.99.
FEWEST_SHARED, TWIN_GAP = 12, 0.02
# Past the fewest, a metric keeps a share of its own posterior: a quarter with this many more, then less. That
# halves the cost of drawing on metrics that turn out to tell nothing, and loses little where they do.
JOINT_ONSET = 40
# Up to this many metrics are fitted as one. Among more, each takes a few neighbours, by steps of correlation.
WHOLE_FAMILY, MOST_NEIGHBOURS, TELLING_STEP = 8, 3, 0.15
# The model learns from all ideas up to this many, and from the geometric mean of that and their number after.
LEARNED_FROM = 2500
# An estimate counts fully up to the first of these, in sds from the rest, and not at all past the second.
JOINT_STRANGERS = (9, 18)
# The noise that is added to each estimate, as a share of its own variance, as the least eigenvalue of the
# estimates' correlations falls between these.
JOINT_BLUR, BLUR_RAMP = 0.08, (0.1, 0.04)
# The multiples of the covariance that an idea may have, their prior chances, and the sd of the log odds.
JOINT_SIZES, JOINT_SIZE_CHANCES, JOINT_ODDS_SD = (0, 0.3, 1.1, 4, 20), (0.03, 0.3, 0.48, 0.17, 0.02), 2.0
# Prior sds of the mean and the log sd, and a first prior for a noise correlation: its mean and sd.
JOINT_MEAN_SD, JOINT_LOG_SD_SD, BROAD_NOISE = 0.5, 0.5, (0.25, 0.6)
# The powers of the determinants of the effects' and the errors' correlations.
DETERMINANT_POWERS = (1.0, 1.5)
# What the correlations may be like, once all metrics point the good way: a chance, a mean, and the sds of a
# part that all pairs share, one that a metric's pairs share, and each pair's own.
EFFECT_STRUCTURES = (
    (0.2, 0, 0.01, 0.01, 0.03),
    (0.15, 0, 0.1, 0.1, 0.25),
    (0.25, 0.3, 0.3, 0.15, 0.12),
    (0.4, 0, 0.2, 0.15, 0.6),
)
NOISE_STRUCTURES = (
    (0.15, 0, 0.01, 0.01, 0.03),
    (0.35, 0.35, 0.25, 0.05, 0.05),
    (0.3, 0.3, 0.22, 0.12, 0.15),
    (0.2, 0.1, 0.15, 0.15, 0.45),
)
# Or the two matrices are alike, as on ASOS, with a gap between them of the same form.
ALIKE_STRUCTURES, ALIKE_GAP = (
    ((0.2, 0.5, 0.25, 0.06, 0.06), (0.1, 0.3, 0.2, 0.15, 0.3)),
    (1, 0, 0.08, 0.03, 0.04),
)
# Kinds of idea: the prior odds of those of single metrics in all and of the common one, a direction's size,
# and the multiple of the shared covariance that they keep.
KIND_ODDS, KIND_SIZE, KIND_REST = (1.0, 0.05), 1.6, 0.1
# The prior sds of a kind's log odds, lean and direction, and of the change in the shared correlations.
KIND_SDS = (1.0, 0.4, 0.5, 0.2)
# Kinds count from the first of these gains in log likelihood for each metric, and alone from the second.
# Fitting them gains a metric about KIND_FREEDOM by chance.
KINDS_RAMP, KIND_FREEDOM = (0.6, 4.5), 1.5
# A metric draws on the others from the first of these gains in log likelihood, and fully from the second.
JOINT_RAMP = (0, 8)
# A metric's own fit loses its say as this share of its ideas' losers is missing unknown to it.
UNKNOWN_DRAWER_RAMP = (0.05, 0.35)
# The most readings that placebos, and the steps from earlier looks, count as. Neither is quite like the error
# of a finished experiment. Nor are the correlations in unit rows, by this sd.
MOST_PLACEBO_READINGS, MOST_LOOK_READINGS, UNIT_CORRELATION_SD = 1000, 400, 0.02
