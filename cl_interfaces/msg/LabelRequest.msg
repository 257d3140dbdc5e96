# The learner asks what a frame shows. Answer on `label`, with this header.

std_msgs/Header header
sensor_msgs/CompressedImage image
Prediction prediction
