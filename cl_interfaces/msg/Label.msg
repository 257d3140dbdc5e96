# Names what one camera frame shows.

# The header of that frame, unchanged.
std_msgs/Header header
string label
# The part of the frame to learn. Zero width or height means the whole frame.
sensor_msgs/RegionOfInterest roi
