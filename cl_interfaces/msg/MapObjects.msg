# All that the object map holds.

std_msgs/Header header
MapObject[] objects
# Those whose place was seen to be empty, as they were last seen.
MapObject[] gone
# Why the map is not growing, or may be off. Otherwise empty.
string problem
