# Where exactly one object lies in a picture.

std_msgs/Header header
# Zero width means that there is no outline.
sensor_msgs/RegionOfInterest roi
# In pixels, with the middle of the first pixel at 0, 0. One polygon inside another is a hole.
geometry_msgs/Polygon[] polygons
