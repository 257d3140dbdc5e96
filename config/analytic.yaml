# The default. Its values are the defaults in cl_learner/settings/.
strategy: analytic
