# The learner asks what a picture shows. Answer with ~/answer, or on `label` with this header.

std_msgs/Header header
# Upright. The frame; or behind a detector the box that is asked about; or with find that box,
# drawn in its surroundings.
sensor_msgs/CompressedImage image
# With find, `top` has the box's likeliest names, and is empty for a new thing.
Prediction prediction
