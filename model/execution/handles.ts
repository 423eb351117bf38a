import { isDecisionCommand } from './local-mode.js';

/**
 * A short name for a workflow ID, which `list` shows and every command takes in its place.
 * It is FNV-1a folded to 40 bits, since workflows show it too and have no `node:crypto`.
 */
export function handleOf(id: string): string {
  let hash = 0xcbf29ce484222325n;
  for (const byte of new TextEncoder().encode(id)) hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return BigInt.asUintN(40, hash ^ (hash >> 40n))
    .toString(16)
    .padStart(10, '0');
}

export function isHandle(word: string): boolean {
  return /^[0-9a-f]{10}$/.test(word);
}

/** A target would be shorter still, but by the time that it is pasted it may name another object, or cluster. */
export function withHandle(command: string, id: string): string {
  const [program, verb, word, ...rest] = command.split(' ');
  return isDecisionCommand(command) && word === id ? [program, verb, handleOf(id), ...rest].join(' ') : command;
}
