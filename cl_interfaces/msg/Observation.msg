# All that a map needs of one searched frame, so that it need not listen to the camera itself.

# The frame's stamp, and its camera's optical frame.
std_msgs/Header header
# It changes when the ids of objects begin again.
string run
Object[] objects
# A small one of each object, or none if the learner keeps no pictures.
sensor_msgs/CompressedImage[] pictures
# The colour image's size, and its camera matrix without lens distortion.
uint32 width
uint32 height
float64[9] k
# The same view, much smaller. It is empty if the frame has no depth, and `problem` says why.
sensor_msgs/Image depth
string problem
# The objects that were lately corrected, and their right names. Empty means no taught object.
int32[] corrected_ids
string[] corrected_labels
