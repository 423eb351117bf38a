import { defaultPayloadConverter, type Payload, type PayloadConverter } from '@temporalio/workflow';
import { UNDECODABLE } from '../../model/execution/decisions.js';

/** The default converter throws on a signal that it cannot decode, which would fail the workflow's task for ever. */
export const payloadConverter: PayloadConverter = {
  toPayload: (value) => defaultPayloadConverter.toPayload(value),
  // eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- the SDK's signature
  fromPayload<Value>(payload: Payload): Value {
    try {
      return defaultPayloadConverter.fromPayload<Value>(payload);
    } catch {
      return UNDECODABLE as Value;
    }
  },
};
