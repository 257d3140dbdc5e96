# The samples of one class from one act of teaching.

# Empty for old lessons that the first release could no longer undo.
# It begins with "tracked-" if the robot made the take by itself.
string id
string label
uint64 frames
# When it began, by the wall clock, in seconds since 1970. 0 if that is not known.
float64 time
# The frames' frame_id, and the host and name of the node that was taught. Either may be empty.
string camera
string robot
# A gradient strategy can correct only its newest take.
bool can_undo
bool can_move
# How many pictures are kept of it.
uint32 picture_count
# As many of them as were asked for, and where the taught part lies in each.
sensor_msgs/CompressedImage[] pictures
sensor_msgs/RegionOfInterest[] boxes
