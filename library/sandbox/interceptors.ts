import type { WorkflowInterceptors } from '@temporalio/workflow';
import { interceptors as ours } from '../../workflows/interceptors.js';
import { isInOurWorkflow } from './scope.js';

export function interceptors(): WorkflowInterceptors {
  return isInOurWorkflow() ? ours() : {};
}
