// The system calls that Node lacks. Made directly, they cost no process and resolve no link in user space.
import { getSystemErrorName } from 'node:util';
import koffi from 'koffi';

const libc = koffi.load('libc.so.6');

/** Runs in Node's thread pool, and fails as Node's own calls do, with a `code`. */
function systemCall<Arguments extends unknown[]>(name: string, parameters: string[], result = 'int') {
  const call = libc.func(name, result, parameters);
  return (...values: Arguments) =>
    new Promise<number>((resolve, reject) => {
      call.async(...values, (error: Error | null, returned: number) => {
        if (error) return reject(error);
        if (returned !== -1) return resolve(returned);
        const code = getSystemErrorName(-koffi.errno());
        reject(Object.assign(new Error(`${name} failed with ${code}.`), { code }));
      });
    });
}

export const mount = systemCall<[source: string, target: string, type: string, flags: number, options: string]>(
  'mount',
  ['str', 'str', 'str', 'ulong', 'str'],
);
export const umount2 = systemCall<[target: string, flags: number]>('umount2', ['str', 'int']);
export const mknod = systemCall<[path: string, mode: number, device: number]>('mknod', ['str', 'uint', 'uint64']);
export const ioctl = systemCall<[fd: number, request: number, argument: Buffer | null]>('ioctl', [
  'int',
  'ulong',
  'void *',
]);
export const syncfs = systemCall<[fd: number]>('syncfs', ['int']);
export const flock = systemCall<[fd: number, operation: number]>('flock', ['int', 'int']);
export const fallocate = systemCall<[fd: number, mode: number, offset: number, length: number]>('fallocate', [
  'int',
  'int',
  'int64',
  'int64',
]);
export const lseek = systemCall<[fd: number, offset: number, whence: number]>(
  'lseek',
  ['int', 'int64', 'int'],
  'int64',
);
