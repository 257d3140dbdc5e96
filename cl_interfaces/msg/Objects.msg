# The taught objects in one frame.

# The stamp of that frame, and its camera's optical frame.
std_msgs/Header header
# True if the boxes are fresh from a search, by the learner or by another detector; false if they
# were only followed. With a quick camera, that search began a few frames earlier.
bool searched
# The best first.
Object[] objects
