# One taught object in a frame.

# Stays the same from frame to frame while the object is in view. It is never used again.
int32 id
string label
# From 0 to 1. It is scaled so that the threshold between found and not found is 0.5.
float32 score
# In the colour image's pixels.
sensor_msgs/RegionOfInterest roi

# If false, `position` and `size` are NaN, and `no_position_reason` says why.
bool has_position
string no_position_reason
# The middle of the surface that the camera sees, in metres, in the camera's optical frame.
geometry_msgs/Point position
# Width, height, and the depth of that surface.
geometry_msgs/Vector3 size
