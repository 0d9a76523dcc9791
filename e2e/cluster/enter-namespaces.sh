#!/bin/sh
# Runs as PID 1 of the cluster's new namespaces: makes them fit for a kubelet, then runs the command.
# usage: enter-namespaces.sh DIR "MOUNTPOINT:CONTROLLERS ..." NODE_ADDRESS SERVICE_RANGE COMMAND...
set -eu
dir=$1 hierarchies=$2 address=$3 services=$4
shift 4

# The kubelet and containerd have paths that no setting moves.
for path in lib log tmp; do
  mkdir -p "$dir/var/$path"
  mount --bind "$dir/var/$path" "/var/$path"
done
mount -t tmpfs tmpfs /run

umount --recursive --lazy /sys
mount -t sysfs -o ro sysfs /sys
case $hierarchies in
/sys/fs/cgroup:) ;;
*) mount -t tmpfs tmpfs /sys/fs/cgroup ;;
esac
for hierarchy in $hierarchies; do
  point=${hierarchy%%:*} controllers=${hierarchy#*:}
  mkdir -p "$point"
  case $controllers in
  '') mount -t cgroup2 cgroup2 "$point" ;;
  name=*) mount -t cgroup -o "none,$controllers" cgroup "$point" ;;
  *) mount -t cgroup -o "$controllers" cgroup "$point" ;;
  esac
done
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
  # In cgroup v2, only an empty cgroup can pass its controllers on.
  mkdir /sys/fs/cgroup/node
  echo 0 >/sys/fs/cgroup/node/cgroup.procs
  sed 's/[^ ]*/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
fi

# Only net/ belongs to these namespaces. The kubelet is shown the other values that it wants, and can write none.
mount --bind /proc/sys/net /proc/sys/net
mount --rbind /proc/sys /proc/sys
mount -o remount,bind,ro /proc/sys
mkdir /run/sysctl
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  key=${setting%=*}
  echo "${setting#*=}" >"/run/sysctl/${key##*/}"
  mount --bind "/run/sysctl/${key##*/}" "/proc/sys/$key"
done
mount --make-rshared /

# No default route and no link to the machine: no packet leaves.
hostname holdfast
ip link set lo up
ip link add cni0 address 02:00:0a:f4:00:01 type bridge
ip address add "$address/16" dev cni0
ip link set cni0 up
ip route add "$services" dev cni0
echo 1 >/proc/sys/net/ipv4/ip_forward
echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables

exec catatonit -- "$@"
