// Closes what namespaces leave open. The numbers are from the kernel's system call tables.
import { constants } from 'node:os';

const architectures = {
  x64: {
    audit: 0xc000003e,
    clone: 56,
    socket: 41,
    fallocate: 285,
    // unshare, setns; add_key, request_key, keyctl; ptrace, process_vm_readv and _writev; syslog, bpf, perf_event_open,
    // userfaultfd
    refused: [272, 308, 248, 249, 250, 101, 310, 311, 103, 321, 298, 323],
  },
  arm64: {
    audit: 0xc00000b7,
    clone: 220,
    socket: 198,
    fallocate: 47,
    refused: [97, 268, 217, 218, 219, 117, 270, 271, 116, 280, 241, 282],
  },
};
/** A filter cannot see what these are asked for. Programs take ENOSYS as a sign to use the older calls. */
const IO_URING_SETUP = 425;
const CLONE3 = 435;
const PIDFD_GETFD = 438;
const X32_CALLS = 0x40000000;
const CLONE_NEWUSER = 0x10000000;
/** Unix, IPv4, IPv6 and netlink end at the network namespace. Not so vsock, which leads from a guest to its host. */
const SOCKET_FAMILIES = [1, 2, 10, 16];

type Instruction = [code: number, ifTrue: number, ifFalse: number, operand: number];

const load = (offset: number): Instruction => [0x20, 0, 0, offset];
const answer = (action: number): Instruction => [0x06, 0, 0, action];
const fail = (errno: number) => answer(0x50000 + errno);
const when = (test: number, operand: number, ...then: Instruction[]): Instruction[] => [
  [test, 0, then.length, operand],
  ...then,
];
const [EQUALS, AT_LEAST, HAS_BITS] = [0x15, 0x35, 0x45];
const [NUMBER, ARCHITECTURE, FIRST_ARGUMENT] = [0, 4, 16];

/** A classic BPF program, as `bwrap --seccomp` reads it. */
export function seccompFilter(): Buffer {
  if (process.arch !== 'x64' && process.arch !== 'arm64') throw new Error(`No seccomp filter for ${process.arch}.`);
  const { audit, clone, socket, fallocate, refused } = architectures[process.arch];
  const { EPERM, ENOSYS, EAFNOSUPPORT, EOPNOTSUPP } = constants.errno;
  const allow = answer(0x7fff0000);
  const program = [
    load(ARCHITECTURE),
    ...when(
      EQUALS,
      audit,
      load(NUMBER),
      ...when(AT_LEAST, X32_CALLS, fail(ENOSYS)),
      ...[IO_URING_SETUP, CLONE3].flatMap((call) => when(EQUALS, call, fail(ENOSYS))),
      ...[...refused, PIDFD_GETFD].flatMap((call) => when(EQUALS, call, fail(EPERM))),
      // Room claimed now and filled later would escape the folder's share of the volume.
      ...when(EQUALS, fallocate, fail(EOPNOTSUPP)),
      ...when(EQUALS, clone, load(FIRST_ARGUMENT), ...when(HAS_BITS, CLONE_NEWUSER, fail(EPERM)), allow),
      ...when(
        EQUALS,
        socket,
        load(FIRST_ARGUMENT),
        ...SOCKET_FAMILIES.flatMap((family) => when(EQUALS, family, allow)),
        fail(EAFNOSUPPORT),
      ),
      allow,
    ),
    fail(ENOSYS),
  ];
  const bytes = Buffer.alloc(program.length * 8);
  program.forEach(([code, ifTrue, ifFalse, operand], at) => {
    bytes.writeUInt16LE(code, at * 8);
    bytes.set([ifTrue, ifFalse], at * 8 + 2);
    bytes.writeUInt32LE(operand, at * 8 + 4);
  });
  return bytes;
}
