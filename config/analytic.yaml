# The default. A stored learner keeps its own values of these, unless it is given this preset.
strategy: analytic
allow_int8: true
altered_views: 8
novelty_rule: angle
shrinkage: 0.3
