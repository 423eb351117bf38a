import type { WorkflowInterceptors } from '@temporalio/workflow';
import { interceptors as ours } from '../../workflows/runtime/interceptors.js';
import { isInOurWorkflow } from './scope.js';

export function interceptors(): WorkflowInterceptors {
  return isInOurWorkflow() ? ours() : {};
}
