<?xml version="1.0" encoding="UTF-8"?>
<!--
  A Fast DDS profile for camera frames. Its default shared memory holds 0.5 MB, so a larger frame
  overwrites its own first pieces, and with best effort is lost. Start the camera with
  FASTRTPS_DEFAULT_PROFILES_FILE (from Kilted on, FASTDDS_DEFAULT_PROFILES_FILE) set to this file's
  path. docs/robot.md has the details.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_frames" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
        <transport_id>udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
