# The learner asks what a frame shows. Answer on `label`, with this header.

std_msgs/Header header
# The frame or, behind a detector, the box that is asked about, turned upright.
sensor_msgs/CompressedImage image
Prediction prediction
