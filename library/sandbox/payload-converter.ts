import { defaultPayloadConverter, type PayloadConverter } from '@temporalio/workflow';
import { payloadConverter as ours } from '../../workflows/runtime/payload-converter.js';
import { isInOurWorkflow } from './scope.js';

const current = (): PayloadConverter => (isInOurWorkflow() ? ours : defaultPayloadConverter);

export const payloadConverter: PayloadConverter = {
  toPayload: (value) => current().toPayload(value),
  fromPayload: (payload) => current().fromPayload(payload),
};
