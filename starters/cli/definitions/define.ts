import type { Command } from 'commander';

/** Each command's code is imported only when it runs, so that `--help` and the read-only commands start fast. */
export type Load = () => Promise<{ run(words: string[], flags: never): Promise<number> }>;
export type Define = (name: string, summary: string, load: Load, examples: string[]) => Command;
