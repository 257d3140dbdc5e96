# A learner tells its fleet what it knows. Equal digests mean equal knowledge.

# The full name of its FleetPull service.
string<=512 service
string<=64 digest
