import type { Client } from '@temporalio/client';
import type { Gateway } from '../clients/aws/gateway.js';
import type { Kube } from '../clients/kubernetes/transport.js';
import type { AccountRule } from '../model/aws/sweep.js';
import type { GuardPolicy } from '../model/plan/guards.js';
import type { SourceReader } from '../model/prune/objects.js';
import type { ControllerMapping } from './kubernetes/diagnosis/inspector.js';

/** What the activity factories are given. */
export interface Dependencies {
  kube: Kube;
  temporal: Client;
  aws: Gateway;
  /** They say where the payer accounts are listed, whose finalizer no workflow may release. */
  accountRules: readonly AccountRule[];
  guards: Omit<GuardPolicy, 'overrideKeep'>;
  readSource: SourceReader;
  mappings: readonly ControllerMapping[];
  /** What the temporal CLI needs to reach this worker's server, for suggested commands. */
  temporalFlags: string[];
  backupDirectory?: string;
}
