# Source this after `make setup`: it puts python, cl-learner and the ROS packages on the path.

# bash and zsh name the file being sourced. A plain sh only holds it open.
cl_file=${BASH_SOURCE:-$0}
if [ -z "${BASH_VERSION:-}${ZSH_VERSION:-}" ]; then
    read -r cl_pid cl_file </proc/self/stat
    cl_file=$(readlink /proc/"$cl_pid"/fd/* | grep '/scripts/env\.sh$' | tail -n 1)
fi
cl_venv=$(cd "$(dirname "$cl_file")/.." >/dev/null && realpath -m "${CL_VENV:-.venv}")

if [ ! -f "$cl_venv/ros/origin" ]; then
    echo "cl_learner is not set up in $cl_venv: run 'make setup' first." >&2
    return 1
fi
read -r cl_distro cl_origin <"$cl_venv/ros/origin"
if [ "$cl_origin" = installation ] && [ "${ROS_DISTRO:-}" != "$cl_distro" ]; then
    echo "$cl_venv was set up on ROS 2 $cl_distro: source its setup file first." >&2
    return 1
fi

# Put a folder first in a path variable, unless it is there already.
cl_prepend() {
    eval "cl_old=\${$1:-}"
    case ":$cl_old:" in *":$2:"*) ;; *) export "$1=$2${cl_old:+:$cl_old}" ;; esac
}

export VIRTUAL_ENV="$cl_venv"
cl_prepend PATH "$cl_venv/bin"

if [ "$cl_origin" = wheels ]; then
    cl_prepend AMENT_PREFIX_PATH "$cl_venv"
    cl_prepend CMAKE_PREFIX_PATH "$cl_venv"
    # The wheels start every Python twice to set the library path, unless told that it is set.
    for cl_folder in "$cl_venv"/lib/python3*/site-packages/ros_*.libs "$cl_venv/lib"; do
        cl_prepend LD_LIBRARY_PATH "$cl_folder"
    done
    export _ROS_WHEELS_BOOTSTRAP_COMPLETE=1
fi

if [ -f "$cl_venv/ros/install/local_setup.sh" ]; then
    . "$cl_venv/ros/install/local_setup.sh"
fi

unset -f cl_prepend
unset cl_file cl_pid cl_venv cl_distro cl_origin cl_old cl_folder
