import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** The ServiceAccounts of this namespace have their reads recorded too. */
export const AUDITED_NAMESPACE = 'teardown-system';

const POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived', 'ResponseStarted'],
  rules: [
    { level: 'Metadata', verbs: ['create', 'update', 'patch', 'delete', 'deletecollection'] },
    { level: 'Metadata', userGroups: [`system:serviceaccounts:${AUDITED_NAMESPACE}`] },
  ],
};

/** The API server's own record of every write: what it takes to switch it on, and a reader. */
export function createAuditLog(dir) {
  const policy = join(dir, 'audit-policy.json');
  const log = join(dir, 'audit.log');
  writeFileSync(policy, JSON.stringify(POLICY));
  return {
    // The size is in megabytes, and large enough that the log is never rotated.
    flags: [`--audit-policy-file=${policy}`, `--audit-log-path=${log}`, '--audit-log-maxsize=10000'],
    read() {
      // What follows the last newline is still being written.
      const lines = readFileSync(log, 'utf8').split('\n').slice(0, -1);
      return lines.map((line) => JSON.parse(line)).filter(({ stage }) => stage === 'ResponseComplete');
    },
  };
}
