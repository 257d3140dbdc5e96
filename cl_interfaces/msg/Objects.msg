# The taught objects in one frame.

# The header of that frame.
std_msgs/Header header
# True if this frame was searched; false if the boxes were followed from an earlier one.
bool searched
# The best first.
Object[] objects
