strategy: analytic
