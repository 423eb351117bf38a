import { inWorkflowContext, workflowInfo } from '@temporalio/workflow';
import * as workflows from '../../workflows/index.js';

/** A worker has one converter and one set of interceptors, and ours must not change how a user's workflows behave. */
export function isInOurWorkflow(): boolean {
  return inWorkflowContext() && Object.hasOwn(workflows, workflowInfo().workflowType);
}
