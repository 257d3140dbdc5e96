# The defaults. They are stated so that giving this preset overrides a stored learner's own.
strategy: analytic
allow_int8: true
altered_views: 8
novelty_rule: angle
shrinkage: 0.3
