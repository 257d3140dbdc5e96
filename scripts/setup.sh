#!/bin/sh
# What `make setup` runs: a virtual environment, the Python libraries, ROS, and the two packages.
# A step is repeated only when its inputs change. docs/install.md lists the variables.
set -e
cd "$(dirname "$0")/.."

python=${PYTHON:-python3}
venv=$(realpath -m "${CL_VENV:-.venv}")
state=$venv/ros
if [ -n "$ROS_DISTRO" ] && [ -n "$AMENT_PREFIX_PATH" ]; then
    distro=$ROS_DISTRO origin=installation
else
    distro=${CL_ROS_WHEELS:-jazzy} origin=wheels
fi

fail() {
    echo "make setup: $*" >&2
    exit 1
}

# step NAME INPUTS: run the function NAME, unless it has already succeeded with these inputs.
step() {
    checksum=$(echo "$2" | cksum)
    [ "$checksum" != "$(cat "$state/$1.done" 2>/dev/null)" ] || return 0
    rm -f "$state/$1.done"
    echo "make setup: $1" | tr _ ' '
    "$1"
    echo "$checksum" >"$state/$1.done"
}

create_venv() {
    [ "$origin" = installation ] || [ -f "scripts/ros-$distro.txt" ] ||
        fail "CL_ROS_WHEELS is '$distro': use jazzy or kilted."
    [ ! -x "$venv/bin/pip" ] || python=$venv/bin/python
    command -v "$python" >/dev/null || fail "$python is missing: install Python 3.10 or later."
    "$python" scripts/prerequisites.py "$origin"
    if [ ! -x "$venv/bin/pip" ]; then
        # A ROS installation keeps NumPy, empy and others in the system's Python.
        [ "$origin" = wheels ] || inherit=--system-site-packages
        "$python" -m venv $inherit "$venv"
        "$python" scripts/keep_packages.py "$origin" "$venv"
    fi
    mkdir -p "$state"
    touch "$venv/COLCON_IGNORE" "$venv/constraints.txt"
    echo "$distro $origin" >"$state/origin"
}

install_libraries() {
    [ "$origin" = installation ] || wheels="-r scripts/ros-$distro.txt"
    "$venv/bin/python" -m pip install -c "$venv/constraints.txt" \
        -r scripts/colcon.txt $wheels -e '.[dev]'
    "$venv/bin/python" -c 'import torch, torchvision' ||
        fail "torch and torchvision do not load together: see 'Your own torch' in docs/install.md."
    [ "$origin" = installation ] || "$venv/bin/python" scripts/mend_wheels.py
}

# As `python -m colcon`, because colcon writes its own interpreter into the nodes' scripts.
colcon_build() (
    . scripts/env.sh
    MAKEFLAGS=-j${CL_JOBS:-$(nproc)} python -m colcon --log-base "$state/log" build \
        --build-base "$state/build" --install-base "$state/install" --packages-select "$@"
)

build_interfaces() {
    colcon_build cl_interfaces --cmake-args --no-warn-unused-cli -Wno-dev -DBUILD_TESTING=OFF \
        "-DPython3_EXECUTABLE=$venv/bin/python" "-DPYTHON_EXECUTABLE=$venv/bin/python"
}

link_package() {
    # colcon leaves the links to files that are gone.
    find "$state" -xtype l -delete
    colcon_build cl_learner --symlink-install
}

[ -f "$state/origin" ] || create_venv
[ "$(cat "$state/origin")" = "$distro $origin" ] ||
    fail "$venv is for the ROS 2 $(cat "$state/origin"), and this shell asks for the" \
        "$distro $origin. Remove that folder, or name another in CL_VENV."

step install_libraries "$(pwd; cat setup.py scripts/*.txt)"
step build_interfaces "$(find cl_interfaces -type f -exec cksum {} + | sort)"
step link_package "$(cat setup.py package.xml; find launch config params -type f ! -name '*.pyc' | sort)"
