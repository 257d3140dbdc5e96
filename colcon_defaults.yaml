# colcon stops at the root package.xml, so inside the clone it is shown the nested package.
build: &both
  base-paths: [., cl_interfaces]
list: *both
test: *both
