# The learner's part of a robot's parameter file, with the usual parameters. Copy it into yours, and:
#   ros2 launch cl_learner bringup.launch.py params_file:=robot.yaml image:=/camera/image_raw
# docs/ros.md lists them. Those that are commented out would override a preset, or what a
# stored learner was made with.

# The node's name. As params_file it fits in any namespace; for --params-file write /**/learner.
learner:
  ros__parameters:
    # Set it to false under a lifecycle manager, which then configures and activates the node.
    autostart: true

    # Where it keeps what it is taught. Empty means ~/.ros/cl_learner/NAMESPACE/NAME.
    snapshot_dir: ""
    # Keep a few camera pictures of each lesson, to learn more from. find needs them.
    # keep_pictures: true
    # Let any node on the network read those pictures, and download and upload snapshots. The web
    # page needs it only if its node runs on another computer, or as another user.
    remote_access: false

    # The learning method: analytic, cwr, bocl or a baseline.
    # strategy: analytic
    # A preset, such as accurate, which is slower. The other lines here override it.
    config: ""
    # Find taught objects anywhere in the frame, and with depth give their positions.
    # find: true
    # Or name and learn the boxes that a detector publishes on `detections`.
    use_detections: false
    # Or name only this part of the frame: x, y, width and height, in pixels.
    # region: [160, 120, 320, 240]

    # About this share of taught objects may be called unknown. More catches more strangers.
    # reject_share: 0.1
    # The most predictions a second, to leave the CPU to others. 0 is no limit, or 3 with find.
    max_rate: 0.0
    # CPU threads for the network. 0 is the library's choice.
    threads: 0
    # auto, cpu or cuda.
    device: auto

    # The least seconds between questions on ~/label_request. 0 never asks.
    ask_period: 0.0
    # With find: keep, unasked, camera frames in which it missed an object that it could follow.
    learn_from_tracks: false
    # Share what is learned with other robots.
    fleet: false
