# One real object, as the object map remembers it.

# It lasts through moves, renames and restarts. It is not an id of the learner's ~/objects.
int32 id
string label
# The middle of what was seen of it, in metres, in the map's frame.
geometry_msgs/Point position
# Width, height and visible depth, as the camera saw them.
geometry_msgs/Vector3 size
# The stamp of the last frame that showed it.
builtin_interfaces/Time last_seen
# From 0 to 1. It rises with each good view, and falls while its place is in view and it is not.
float32 confidence
# Where the robot stood when it saw it well: on the floor and level, as Nav2 takes a goal.
geometry_msgs/PoseStamped seen_from
# Its own TF frame.
string frame_id
# Only where it was asked for.
sensor_msgs/CompressedImage picture
