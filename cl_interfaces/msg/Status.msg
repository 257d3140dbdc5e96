# The learner's state and health.

std_msgs/Header header
string strategy
# Whether the lifecycle state is active.
bool active
# Whether labels are learned; see ~/set_learning.
bool learning
# The label of the teach goal or ~/current_label in force, or empty.
string teaching
# The newest take that ~/undo accepts, or empty.
string last_take
# Samples learned, by class.
Count[] classes

# In frames a second.
float32 frame_rate
float32 prediction_rate
float32 learning_rate
# From a frame's arrival to its prediction, over recent frames.
float32 latency_median_ms
float32 latency_p99_ms
# Labelled frames that wait to be learned, and how many may.
uint32 backlog
uint32 backlog_limit
float32 memory_mb
# The share of recent labelled frames named rightly before they were learned. NaN if none.
float32 accuracy
# Totals since start: work done, and each kind of dropped or refused input.
Count[] counters
# What is wrong at present, or why input comes to nothing, and what to do. Otherwise empty.
string error
