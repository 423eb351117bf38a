import { parse } from 'node:path';
import type { Blocker } from '../../model/diagnosis/blockers.js';

/** kubectl runs its plugin through the link `kubectl-teardown`, and Node keeps that name in argv. */
export const PROGRAM = parse(process.argv[1] ?? '').name === 'kubectl-teardown' ? 'kubectl teardown' : 'teardown';

/** A command of ours, spelt as this one was run. Any other command stays as it is. */
export function asInvoked(command: string): string {
  return command.replace(/^teardown(?= )/, PROGRAM);
}

export function withCommandsAsInvoked<Holder extends Pick<Blocker, 'next'>>(holder: Holder): Holder {
  return { ...holder, next: holder.next.map(asInvoked) };
}
