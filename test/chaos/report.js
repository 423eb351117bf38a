import { cpSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inRoot } from '../../scripts/project.js';

const SHOWN_OF_EACH_KIND = 5;

function tally(items, keyOf) {
  const counts = {};
  for (const item of items) counts[keyOf(item)] = (counts[keyOf(item)] ?? 0) + 1;
  return counts;
}

function row(title, counts) {
  const entries = Object.entries(counts).sort(([, a], [, b]) => b - a);
  const total = entries.reduce((sum, [, count]) => sum + count, 0);
  return `${title.padEnd(11)}${String(total).padStart(7)}  ${entries.map(([name, count]) => `${name}: ${count}`).join(', ')}`;
}

export function describeRun({ evidence, violations, stalls, checked, kills, faults, commands, settledMs }) {
  const reports = evidence.runs.filter(({ result }) => result?.receipt);
  // A Schedule also runs when there is nothing to do.
  const teardowns = reports.filter(
    ({ type, result }) => !['prune', 'zombieSweep'].includes(type) || result.receipt.counts.planned > 0,
  );
  const longest = Math.max(0, ...stalls.map(({ periods }) => periods));
  const kinds = tally(violations, ({ kind }) => kind);
  return [
    '',
    row(
      'Teardowns',
      tally(teardowns, ({ type }) => type),
    ),
    row(
      'Outcomes',
      tally(teardowns, ({ result }) => result.outcome),
    ),
    row(
      'Decisions',
      tally(
        reports.flatMap(({ result }) => result.receipt.decisions),
        ({ action }) => action,
      ),
    ),
    row('Commands', commands.counts),
    row('Kills', kills),
    row('Faults', faults),
    row('Violations', kinds),
    `Checked: ${Object.entries(checked)
      .map(([what, count]) => `${count} ${what}`)
      .join(', ')}.`,
    `Of ${stalls.length} workflows held to their --stuck-after, none stood still unreported for more than ${longest.toFixed(1)} times that.`,
    `The run went on for ${Math.round(settledMs / 1000)} s after the faults had stopped.`,
    '',
    ...Object.keys(kinds).flatMap((kind) =>
      violations
        .filter((violation) => violation.kind === kind)
        .slice(0, SHOWN_OF_EACH_KIND)
        .map(({ message }) => `${kind}: ${message}`),
    ),
  ];
}

/** Saves what it takes to find the cause of a failure. Returns the folder. */
export function keepEvidence({ evidence, violations, stalls, commands }, lab) {
  const folder = inRoot('.cache', 'chaos', new Date().toISOString().replaceAll(':', '-'));
  mkdirSync(folder, { recursive: true });
  const lists = { violations, stalls, changes: evidence.changes, runs: evidence.runs, outages: evidence.outages };
  for (const [name, items] of Object.entries(lists))
    writeFileSync(join(folder, `${name}.jsonl`), items.map((item) => `${JSON.stringify(item)}\n`).join(''));
  for (const { name, read } of commands.logs) writeFileSync(join(folder, `${name}.log`), read());
  for (const file of readdirSync(lab.dir).filter((name) => /^(audit\.log|temporal\.db)/.test(name)))
    cpSync(join(lab.dir, file), join(folder, file));
  return folder;
}
