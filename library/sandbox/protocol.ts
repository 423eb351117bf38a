import type { TeardownRequest } from '../../model/execution/protocol.js';
import type { Report } from '../../model/report/report.js';
import type { DeleteRequest } from '../types.js';

export interface SealedChild {
  state: 'sealed';
  taskQueue: string;
  /** Starting a child with a search attribute that is not registered would wedge its parent. */
  searchable: boolean;
  request: TeardownRequest;
  summary: string;
  report: Report;
}

export interface ChildActivities {
  prepareTeardown(
    request: DeleteRequest,
    onClusterQueue: boolean,
  ): Promise<SealedChild | { state: 'open'; id: string } | { state: 'ended'; report: Report }>;
  /** Fails while the teardown is open, so that the retry policy waits, with no worker slot and no history. */
  readFinalReport(id: string): Promise<Report>;
}
