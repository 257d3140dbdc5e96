"""The page for teaching from a browser, and its server. The web node hands it a ROS client."""
