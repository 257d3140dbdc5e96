# A camera frame for people to watch, with what the learner makes of it. Nothing is drawn on it.

# The header of that frame.
std_msgs/Header header
# A JPEG, at most 640 pixels a side, turned upright by the learner's `rotation`.
sensor_msgs/CompressedImage image
# The size of the camera's frame, once it is upright. Every region below is in those pixels.
uint32 width
uint32 height

# True with find or behind a detector: `objects` is the answer. Otherwise `prediction` is.
bool has_objects
# A detector's box that is not known has an empty label.
Object[] objects
Prediction prediction
# The part that `prediction` is about. Zero width means the whole frame.
sensor_msgs/RegionOfInterest region
# The part that is being taught. Zero width means that there is none, or that it is the whole.
sensor_msgs/RegionOfInterest taught
