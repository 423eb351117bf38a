import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import { existsSync, linkSync, lstatSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf, UsageError } from '../../../model/errors.js';
import { hashOf } from '../../../model/plan/digest.js';
import { DAY } from '../../../model/text/duration.js';
import { readStateFile, writeAtomically, writeRecord } from '../records.js';

/**
 * The local server checks nobody, so workers check what they get from it against a key that only the owner of the
 * state directory can read. Anyone can read a proof in a history: each names all that it is good for.
 */
export interface StateOwner {
  prove(claim: unknown[]): string;
  verify(proof: unknown, claim: unknown[]): boolean;
  /** What the server recorded before there was a key has no proof. */
  predatesKey(time: number): boolean;
  /** Ends that exception once no run needs it. */
  retireOldRuns(countOpenBefore: (time: Date) => Promise<number>): Promise<void>;
  /** Gives `what` to the first run that asks, for good. Says whether that is this run. */
  claim(what: string, runId: string): boolean;
  hasClaimed(what: string, runId: string): boolean;
  /** Replaces the claims with which Schedules may start workflows on a task queue. */
  setScheduled(taskQueue: string, claims: unknown[][]): void;
  isScheduled(taskQueue: string, claim: unknown[]): boolean;
}

interface Key {
  secret: string;
  since: number;
}

const keyFile = (state: string): string => join(state, 'owner', 'key.json');

export function hasKey(state: string): boolean {
  return existsSync(keyFile(state));
}

/** The file appears whole or not at all, and an earlier one stays. */
function writeOnce(file: string, content: string): void {
  if (existsSync(file)) return;
  try {
    writeAtomically(file, content, true, linkSync);
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  }
}

function checkPrivate(path: string): void {
  const { uid, mode } = lstatSync(path);
  if (!process.getuid || (uid === process.getuid() && (mode & 0o077) === 0)) return;
  throw new UsageError(
    `${path} must be yours and closed to other users, since its key lets them act with your credentials. Use chown, and chmod go-rwx.`,
  );
}

/** Makes the key on first use. `hasHistory`: the server already holds teardowns, which must go on. */
export function openOwner(state: string, hasHistory: boolean): StateOwner {
  const directory = join(state, 'owner');
  const file = keyFile(state);
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  checkPrivate(directory);
  writeOnce(file, JSON.stringify({ secret: randomBytes(32).toString('hex'), since: hasHistory ? Date.now() : 0 }));
  checkPrivate(file);
  const { secret, since } = (readStateFile(file) ?? {}) as Partial<Key>;
  if (!secret || since === undefined)
    throw new UsageError(`${file} is damaged. Restore it, or set TEARDOWN_STATE_DIR to another directory.`);

  const prove = (claim: unknown[]): string => createHmac('sha256', secret).update(JSON.stringify(claim)).digest('hex');
  const fileOf = (...what: string[]): string => join(directory, hashOf(what).slice(0, 32));
  const hasClaimed = (what: string, runId: string): boolean =>
    existsSync(fileOf('claim', what)) && readFileSync(fileOf('claim', what), 'utf8') === runId;
  return {
    prove,
    verify(proof, claim) {
      const [given, right] = [Buffer.from(typeof proof === 'string' ? proof : ''), Buffer.from(prove(claim))];
      return given.length === right.length && timingSafeEqual(given, right);
    },
    predatesKey: (time) => time < since,
    async retireOldRuns(countOpenBefore) {
      // The server's index lags, above all right after a start.
      if (since === 0 || Date.now() - since < DAY || (await countOpenBefore(new Date(since))) > 0) return;
      writeAtomically(file, JSON.stringify({ secret, since: 0 }), true);
    },
    claim(what, runId) {
      writeOnce(fileOf('claim', what), runId);
      return hasClaimed(what, runId);
    },
    hasClaimed,
    setScheduled(taskQueue, claims) {
      writeRecord(fileOf('schedules', taskQueue), claims.map(prove));
    },
    isScheduled: (taskQueue, claim) =>
      (readStateFile(fileOf('schedules', taskQueue)) as string[] | undefined)?.includes(prove(claim)) ?? false,
  };
}
