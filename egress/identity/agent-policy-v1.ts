/**
 * Every byte of this text, comments too, is hashed into each identity that names `agentPolicy: v1`.
 * Never edit it: add a version. It keeps to the plain Rego that the guest's engine, regorus, is built with.
 */
export const rulesV1 = `package agent_policy

import future.keywords.every
import future.keywords.if
import future.keywords.in

# The agent refuses any request that has no rule. These are named to be plain about it.
default AllowRequestsFailingPolicy := false
default ExecProcessRequest := false
default GetDiagnosticDataRequest := false
default ReadStreamRequest := false
default SetPolicyRequest := false
default WriteStreamRequest := false

default DestroySandboxRequest := true
default GetOOMEventRequest := true
default GuestDetailsRequest := true
default OnlineCPUMemRequest := true
default RemoveContainerRequest := true
default RemoveStaleVirtiofsShareMountsRequest := true
default StartContainerRequest := true
default StatsContainerRequest := true
default WaitProcessRequest := true

default AddARPNeighborsRequest := false
default CopyFileRequest := false
default CreateContainerRequest := false
default CreateSandboxRequest := false
default SignalProcessRequest := false
default UpdateInterfaceRequest := false
default UpdateRoutesRequest := false

as_set(items) := {item | some item in items}
within(items, allowed) if count(as_set(items) - allowed) == 0
record(key) := {"allowed": true, "ops": [{"op": "add", "path": concat("/", ["/pstate", key]), "value": true}]}

# KILL and TERM only: USR1 would open the inspector of Node.
SignalProcessRequest if input.signal in {9, 15}

# The loopback interface carries requests in clear from a front to its upstream.
UpdateInterfaceRequest if {
  input.interface.name != "lo"
  regex.match("^[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}$", input.interface.hwAddr)
  input.interface.hwAddr != "00:00:00:00:00:00"
  input.interface.raw_flags in {0, 128}
  every ip in input.interface.IPAddresses { not loopback(ip.address) }
}

UpdateRoutesRequest if {
  every route in input.routes.Routes {
    route.device != "lo"
    not loopback(route.dest)
    not loopback(route.source)
  }
}

AddARPNeighborsRequest if {
  every neighbor in input.neighbors.ARPNeighbors {
    neighbor.device != "lo"
    not loopback(neighbor.toIPAddress.address)
  }
}

loopback(address) if regex.match("^(127[.]|[0:]+1(/|$))", address)

# Four plain files, without setuid bits, and no links.
shared_prefix := "^/run/kata-containers/shared/containers/(passthrough/)?[0-9a-f]{64}-[0-9a-f]{16}-"

CopyFileRequest if {
  input.file_type == "Regular"
  input.file_mode <= 33279
  regex.match(concat("", [shared_prefix, "(hosts|hostname|resolv[.]conf|termination-log)$"]), input.path)
}

CreateSandboxRequest := record("sandbox") if {
  not data.pstate.sandbox
  input.guest_hook_path == ""
  input.sandbox_pidns == false
  count(input.kernel_modules) == 0
  every storage in input.storages {
    [storage.driver, storage.source, storage.fstype] == ["ephemeral", "shm", "tmpfs"]
    storage.mount_point == "/run/kata-containers/sandbox/shm"
    count(storage.driver_options) == 0
    is_null(storage.fs_group)
    every option in storage.options { regex.match("^(noexec|nosuid|nodev|mode=1777|size=[0-9]+)$", option) }
  }
}

# An id serves once: a second container under it would inherit the files of the first.
CreateContainerRequest := record(input.container_id) if {
  regex.match("^[0-9a-f]{64}$", input.container_id)
  not data.pstate[input.container_id]
  plain
  known_container
}

# Nothing that runs code, passes output to the host or changes what a system call does.
plain if {
  [input.stdin_port, input.stdout_port, input.stderr_port] == [0, 0, 0]
  input.sandbox_pidns == false
  process := input.OCI.Process
  linux := input.OCI.Linux
  every absent in [input.string_user, input.OCI.Hooks, input.OCI.Solaris, input.OCI.Windows] { is_null(absent) }
  every absent in [linux.Seccomp, linux.IntelRdt] { is_null(absent) }
  every empty in [input.shared_mounts, linux.UIDMappings, linux.GIDMappings, linux.Resources.Devices] { count(empty) == 0 }
  every empty in [process.Rlimits, process.Capabilities.Ambient, process.Capabilities.Inheritable] { count(empty) == 0 }
  every blank in [linux.MountLabel, linux.RootfsPropagation, process.SelinuxLabel, process.User.Username] { blank == "" }
  process.Terminal == false
  process.Cwd == "/"
  not contains(linux.CgroupsPath, "..")
  every namespace in linux.Namespaces { namespace.Path == "" }
  namespaces := {namespace.Type | some namespace in linux.Namespaces} - {"cgroup"}
  namespaces in [{"ipc", "uts", "mount"}, {"ipc", "uts", "mnt"}]
  every name, value in linux.Sysctl { sysctls[name] == value }
}

sysctls := {"net.ipv4.ip_unprivileged_port_start": "0", "net.ipv4.ping_group_range": "0 2147483647"}

known_container if {
  pulls("sandbox", "pause")
  input.OCI.Process.Args == ["/pause"]
  within(input.OCI.Process.Env, {"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"})
  input.OCI.Process.NoNewPrivileges == true
  input.OCI.Root.Readonly == true
  every held in capabilities { within(held, default_capabilities) }
  confined(false)
  some mode in pause_modes
  mounts(pause_mounts, mode)
  devices([], 0)
}

# From 2.0.4, containerd gives the pause container of a privileged pod a writable /sys.
pause_modes := {"ro"} | {access(container.privileged) | some container in containers}

known_container if {
  some container in containers
  input.OCI.Annotations["io.kubernetes.cri.container-name"] == container.name
  pulls("container", container.image)
  process := input.OCI.Process
  process.Args == container.args
  [process.User.UID, process.User.GID] == [container.user, container.user]
  within(process.User.AdditionalGids, {container.user})
  process.NoNewPrivileges != container.privileged
  input.OCI.Root.Readonly == container.read_only
  every held in capabilities { held == granted(container) }
  confined(container.privileged)
  environment(container)
  mounts(container_mounts, access(container.privileged))
  devices(container.devices, container.gpus)
}

# The agent pulls the source of this storage, whatever the annotations name, unless its options say "sandbox".
pulls(kind, image) if {
  root := concat("/", ["/run/kata-containers", input.container_id, "rootfs"])
  input.OCI.Root.Path == root
  count(input.storages) == 1
  storage := input.storages[0]
  [storage.driver, storage.source, storage.mount_point, storage.fstype] == ["image_guest_pull", image, root, "overlay"]
  count(storage.options) == 0
  is_null(storage.fs_group)
  count(storage.driver_options) == 1
  startswith(storage.driver_options[0], "image_guest_pull=")
  pull := json.unmarshal(trim_prefix(storage.driver_options[0], "image_guest_pull="))
  every labels in [pull.metadata, input.OCI.Annotations] {
    labels["io.kubernetes.cri.container-type"] == kind
    not labels["io.kubernetes.cri-o.ContainerType"]
  }
}

environment(container) if {
  env := input.OCI.Process.Env
  names := {split(entry, "=")[0] | some entry in env}
  count(names) == count(env)
  within(container.env, as_set(env))
  within(container.supplied, names)
  every entry in env { permitted(container, entry) }
}

permitted(container, entry) if entry in container.env
permitted(container, entry) if split(entry, "=")[0] in container.supplied

# Added by Kubernetes or by the Node base image, and read by nothing here.
permitted(_, entry) if regex.match("^(HOSTNAME|KUBERNETES_(PORT|SERVICE)[A-Z0-9_]*|NODE_VERSION|YARN_VERSION)=[!-~]*$", entry)

capabilities := [held |
  some kind in ["Bounding", "Effective", "Permitted"]
  held := {trim_prefix(name, "CAP_") | some name in input.OCI.Process.Capabilities[kind]}
]

default_capabilities := {
  "AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE", "NET_RAW",
  "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"
}

further_capabilities := {
  "AUDIT_CONTROL", "AUDIT_READ", "BLOCK_SUSPEND", "BPF", "CHECKPOINT_RESTORE", "DAC_READ_SEARCH", "IPC_LOCK",
  "IPC_OWNER", "LEASE", "LINUX_IMMUTABLE", "MAC_ADMIN", "MAC_OVERRIDE", "NET_ADMIN", "NET_BROADCAST", "PERFMON",
  "SYSLOG", "SYS_ADMIN", "SYS_BOOT", "SYS_MODULE", "SYS_NICE", "SYS_PACCT", "SYS_PTRACE", "SYS_RAWIO",
  "SYS_RESOURCE", "SYS_TIME", "SYS_TTY_CONFIG", "WAKE_ALARM"
}

granted(container) := as_set(container.capabilities) if not container.privileged
granted(container) := all_capabilities if container.privileged
all_capabilities := default_capabilities | further_capabilities

access(privileged) := "rw" if privileged
access(privileged) := "ro" if not privileged

# A masked path reads as empty, so the host may not choose one.
confined(privileged) if {
  privileged
  count(input.OCI.Linux.MaskedPaths) == 0
  count(input.OCI.Linux.ReadonlyPaths) == 0
}

confined(privileged) if {
  not privileged
  as_set(input.OCI.Linux.ReadonlyPaths) == {"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"}
  within(["/proc/kcore", "/proc/keys", "/sys/firmware"], as_set(input.OCI.Linux.MaskedPaths))
  every path in input.OCI.Linux.MaskedPaths { maskable(path) }
}

maskable(path) if regex.match("^/proc/(acpi|asound|interrupts|kcore|keys|latency_stats|sched_debug|scsi|timer_list|timer_stats)$", path)
maskable(path) if regex.match("^/sys/(firmware|devices/virtual/powercap|devices/system/cpu/cpu[0-9]+/thermal_throttle)$", path)

pause_mounts := {"/proc", "/dev", "/dev/pts", "/dev/mqueue", "/dev/shm", "/sys", "/etc/resolv.conf"}
container_mounts := pause_mounts | {"/sys/fs/cgroup", "/etc/hosts", "/etc/hostname", "/dev/termination-log"}

mounts(destinations, mode) if {
  count(input.OCI.Mounts) == count(destinations)
  {mount.destination | some mount in input.OCI.Mounts} == destinations
  every mount in input.OCI.Mounts { known_mount(mount, mode) }
}

known_mount(mount, mode) if {
  expected := {
    "/proc": ["proc", "proc", {"nosuid", "noexec", "nodev"}],
    "/dev": ["tmpfs", "tmpfs", {"nosuid", "strictatime", "mode=755", "size=65536k"}],
    "/dev/pts": ["devpts", "devpts", {"nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620", "gid=5"}],
    "/dev/mqueue": ["mqueue", "mqueue", {"nosuid", "noexec", "nodev"}],
    "/dev/shm": ["bind", "/run/kata-containers/sandbox/shm", {"rbind"}],
    "/sys": ["sysfs", "sysfs", {"nosuid", "noexec", "nodev", mode}],
    "/sys/fs/cgroup": ["cgroup", "cgroup", {"nosuid", "noexec", "nodev", "relatime", mode}]
  }
  options := as_set(mount.options) - {"nsdelegate", "memory_recursiveprot"}
  [mount.type_, mount.source, options] == expected[mount.destination]
}

known_mount(mount, _) if {
  files := {"/etc/hosts": "hosts$", "/etc/hostname": "hostname$", "/etc/resolv.conf": "resolv[.]conf$", "/dev/termination-log": "termination-log$"}
  regex.match(concat("", [shared_prefix, files[mount.destination]]), mount.source)
  mount.type_ == "bind"
  within(mount.options, {"rbind", "rprivate", "ro", "rw", "nosuid", "nodev", "noexec"})
}

# Disks must come from the bus: any other driver lets the host name a device of the guest.
devices(paths, gpus) if {
  disks := [device.container_path | some device in input.devices; device.type_ in {"blk", "scsi"}]
  cards := [device | some device in input.devices; gpu(device)]
  disks == paths
  count(cards) <= gpus
  count(disks) + count(cards) == count(input.devices)
  [node.Path | some node in input.OCI.Linux.Devices] == paths
  every node in input.OCI.Linux.Devices { node.Type == "b" }
  requested := [key | some key, value in input.OCI.Annotations; gpu_request(key, value)]
  count(requested) == gpus
  every key, value in input.OCI.Annotations { known_annotation(key, value) }
}

gpu(device) if {
  device.type_ == "vfio-pci-gk"
  device.vm_path == ""
  regex.match("^/dev/vfio/devices/vfio[0-9]+$", device.container_path)
}

gpu_request(key, value) if {
  regex.match("^cdi[.]k8s[.]io/vfio[0-9]+$", key)
  regex.match("^nvidia[.]com/gpu=[0-9]+$", value)
}

termination := {
  "io.kubernetes.container.terminationMessagePath": "/dev/termination-log",
  "io.kubernetes.container.terminationMessagePolicy": "File"
}

known_annotation(key, value) if gpu_request(key, value)
known_annotation(key, value) if termination[key] == value
known_annotation(key, _) if regex.match("^(io[.]kubernetes[.]cri[.]|io[.]katacontainers[.](pkg[.]oci|config)[.]|nerdctl/network-namespace$)", key)
`;
