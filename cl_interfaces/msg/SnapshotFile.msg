# A snapshot in the learner's snapshot_dir.

string name
# In bytes.
uint64 size
# When it was written, in seconds since 1970.
float64 time
