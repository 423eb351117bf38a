import { join } from 'node:path';
import { MINUTE } from '../../model/text/duration.js';
import { withLock } from './lock.js';
import type { ProcessRecord } from './processes.js';
import { readLive, readStateFile } from './records.js';

export interface Ports {
  grpc: number;
  ui: number;
}

/** What a command tells the supervisor that it starts. */
export interface Orders {
  stateDirectory: string;
  binary: string;
}

/** A command that uses the server. Once it is `connected`, it holds the address, which must then stay the same. */
export interface ServerUser extends ProcessRecord {
  connected: boolean;
}

/** Written by the supervisor alone. `ports` appears when the server is ready, `failure` when it could not start. */
export interface ServerStatus {
  supervisorPid: number;
  server?: ProcessRecord;
  ports?: Ports;
  failure?: string;
}

const FILES = {
  database: 'history.sqlite',
  /** Present from the creation of the database until its first successful start. */
  unfinished: 'history.unfinished',
  ports: 'ports.json',
  supervisor: 'supervisor.json',
  status: 'server.json',
  members: 'members',
  log: 'server.log',
  lock: 'server',
};

export type ServerFiles = typeof FILES & { directory: string };

export function serverFiles(stateDirectory: string): ServerFiles {
  const directory = join(stateDirectory, 'temporal');
  const paths = Object.entries(FILES).map(([purpose, name]) => [purpose, join(directory, name)]);
  return { ...(Object.fromEntries(paths) as typeof FILES), directory };
}

/** Joining, leaving, and starting or ending a supervisor all happen under this lock. */
export function withServerLock<Result>(files: ServerFiles, work: () => Result | Promise<Result>): Promise<Result> {
  return withLock(files.lock, MINUTE, work);
}

export function readSupervisor(files: ServerFiles): ProcessRecord | undefined {
  return readStateFile(files.supervisor) as ProcessRecord | undefined;
}

export function readStatus(files: ServerFiles): ServerStatus | undefined {
  return readStateFile(files.status) as ServerStatus | undefined;
}

/** Also clears away the members that died without leaving. */
export function liveMembers(files: ServerFiles): ServerUser[] {
  return readLive<ServerUser>(files.members, (member) => member).map(([, member]) => member);
}
