# What the learner sees in one frame.

# The header of that frame.
std_msgs/Header header
# The best class, even when `known` is false. Empty before any teaching.
string label
# The probability of `label` among the taught classes. It can be high for an object that was never
# taught: act on `known`.
float32 score
# From 0, familiar, to 1, unlike anything taught. The reject_share parameter says what lies at 0.5.
float32 novelty
# Whether `novelty` is within the novelty_threshold parameter.
bool known
# The best classes, best first.
ClassScore[] top
