rosbag2_bagfile_information:
  version: 5
  storage_identifier: mcap
  starting_time:
    nanoseconds_since_epoch: 1000000000
  duration:
    nanoseconds: 1200000000
  message_count: 25
  topics_with_message_count:
  - topic_metadata:
      name: /cl_learner/events
      type: std_msgs/msg/String
      serialization_format: cdr
      offered_qos_profiles: ''
    message_count: 11
  - topic_metadata:
      name: /image
      type: sensor_msgs/msg/Image
      serialization_format: cdr
      offered_qos_profiles: ''
    message_count: 7
  - topic_metadata:
      name: /label
      type: cl_interfaces/msg/Label
      serialization_format: cdr
      offered_qos_profiles: ''
    message_count: 7
  compression_format: ''
  compression_mode: ''
  relative_file_paths:
  - bag_0.mcap
  files:
  - path: bag_0.mcap
    starting_time:
      nanoseconds_since_epoch: 1000000000
    duration:
      nanoseconds: 1200000000
    message_count: 25
