import { hostname, userInfo } from 'node:os';
import { historyToJSON } from '@temporalio/common/lib/proto-utils.js';
import { root } from '../../scripts/project.js';

/** A history as the temporal CLI exports it, an event a line, without the names and paths of the recording machine. */
export function portableJson(history, lab) {
  const scrub = (text) =>
    text
      .replaceAll(`${userInfo().username}@${hostname()}`, 'user@host')
      .replaceAll(`@${hostname()}`, '@host')
      .replaceAll(lab.dir, '/lab')
      .replaceAll(root, '/package/');
  const revive = (key, value) => {
    if (typeof value !== 'string') return value;
    return key === 'data'
      ? Buffer.from(scrub(Buffer.from(value, 'base64').toString())).toString('base64')
      : scrub(value);
  };
  const { events } = JSON.parse(historyToJSON(history), revive);
  return `{"events":[\n${events.map((event) => JSON.stringify(event)).join(',\n')}\n]}\n`;
}
