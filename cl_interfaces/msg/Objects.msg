# The taught objects in one frame.

# The stamp of that frame, and its camera's optical frame.
std_msgs/Header header
# True if this frame was searched, by the learner or by another detector; false if the boxes were
# followed from an earlier one.
bool searched
# The best first.
Object[] objects
