// The form of every file of a record.
//
//   header  magic (8) | version (2) | salt (16) | key check (16) | CRC-32 of those (4)
//   frame   length (4) | its complement (4) | nonce (12) | ciphertext | tag (16)
//
// Each frame authenticates the tag before it, so none can be dropped, moved or taken from another file. Nonces are
// random, since a counter would repeat after a rollback. The complement tells a changed length from a cut-off frame.
import { createCipheriv, createDecipheriv, createHmac, randomBytes } from 'node:crypto';
import { crc32 } from 'node:zlib';
import { RecordDamaged, RecordTooNew, WrongFolderKey } from './errors.ts';

const MAGIC = Buffer.from('HOLDFAST');
const VERSION = 1;
const SALT_AT = 10;
const CHECK_AT = 26;
const CRC_AT = 42;
const HEADER_BYTES = 46;
const NONCE_AT = 8;
const CIPHERTEXT_AT = 20;
const TAG_BYTES = 16;

/** Enough to append to a file, and to know it again. */
export interface FileEnd {
  salt: string;
  tag: string;
  bytes: number;
}

export interface Encoded {
  bytes: Buffer;
  end: FileEnd;
}

function derive(key: Buffer, salt: string, use: 'frames' | 'check'): Buffer {
  return createHmac('sha256', key).update(`${use} ${salt}`).digest();
}

/** A header and a first frame. */
export function encodeFile(key: Buffer, payload: string): Encoded {
  const salt = randomBytes(CHECK_AT - SALT_AT).toString('hex');
  const header = Buffer.alloc(HEADER_BYTES);
  MAGIC.copy(header);
  header.writeUInt16BE(VERSION, MAGIC.length);
  header.write(salt, SALT_AT, 'hex');
  derive(key, salt, 'check').copy(header, CHECK_AT, 0, CRC_AT - CHECK_AT);
  header.writeUInt32BE(crc32(header.subarray(0, CRC_AT)), CRC_AT);
  const frame = encodeFrame(key, { salt, tag: '', bytes: HEADER_BYTES }, payload);
  return { bytes: Buffer.concat([header, frame.bytes]), end: frame.end };
}

export function encodeFrame(key: Buffer, after: FileEnd, payload: string): Encoded {
  const nonce = randomBytes(CIPHERTEXT_AT - NONCE_AT);
  const cipher = createCipheriv('aes-256-gcm', derive(key, after.salt, 'frames'), nonce).setAAD(Buffer.from(after.tag));
  const ciphertext = cipher.update(payload);
  cipher.final();
  const tag = cipher.getAuthTag();
  const bytes = Buffer.concat([Buffer.alloc(NONCE_AT), nonce, ciphertext, tag]);
  bytes.writeUInt32BE(bytes.length);
  bytes.writeUInt32BE(~bytes.length >>> 0, 4);
  return { bytes, end: { salt: after.salt, tag: tag.toString('hex'), bytes: after.bytes + bytes.length } };
}

/** The whole frames of a file. A cut-off last frame is left out, unless it is the first: that one is never torn. */
export function decodeFile(key: Buffer, file: Buffer, name: string): { payloads: string[]; end: FileEnd } {
  const damaged = (at: number) => new RecordDamaged(`The record's ${name} is damaged at byte ${at}. Restore a backup.`);
  if (file.length < HEADER_BYTES || file.readUInt32BE(CRC_AT) !== crc32(file.subarray(0, CRC_AT))) throw damaged(0);
  const version = file.readUInt16BE(MAGIC.length);
  if (!file.subarray(0, MAGIC.length).equals(MAGIC) || version < VERSION) throw damaged(0);
  if (version > VERSION) throw new RecordTooNew(`The record has version ${version}. Run a newer runtime image.`);
  const salt = file.toString('hex', SALT_AT, CHECK_AT);
  if (derive(key, salt, 'check').compare(file, CHECK_AT, CRC_AT, 0, CRC_AT - CHECK_AT) !== 0) {
    throw new WrongFolderKey('The record was made with another folder key.');
  }

  const frameKey = derive(key, salt, 'frames');
  const payloads: string[] = [];
  const end = { salt, tag: '', bytes: HEADER_BYTES };
  while (end.bytes + NONCE_AT <= file.length) {
    const length = file.readUInt32BE(end.bytes);
    if (file.readUInt32BE(end.bytes + 4) !== ~length >>> 0) throw damaged(end.bytes);
    if (end.bytes + length > file.length) break;
    const frame = file.subarray(end.bytes, end.bytes + length);
    const tag = frame.subarray(-TAG_BYTES);
    try {
      const nonce = frame.subarray(NONCE_AT, CIPHERTEXT_AT);
      const decipher = createDecipheriv('aes-256-gcm', frameKey, nonce, { authTagLength: TAG_BYTES });
      decipher.setAAD(Buffer.from(end.tag)).setAuthTag(tag);
      const payload = decipher.update(frame.subarray(CIPHERTEXT_AT, -TAG_BYTES));
      decipher.final();
      payloads.push(payload.toString());
    } catch {
      throw damaged(end.bytes);
    }
    end.tag = tag.toString('hex');
    end.bytes += length;
  }
  if (payloads.length === 0) throw damaged(HEADER_BYTES);
  return { payloads, end };
}
