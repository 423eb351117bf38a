import { z } from 'zod';

export const NOTICE_EVENTS = ['blocked', 'approval-needed', 'forced', 'finished'] as const;
export type NoticeEvent = (typeof NOTICE_EVENTS)[number];

export const notificationsSchema = z.strictObject({
  format: z.enum(['json', 'slack']).default('json').describe("Plain JSON, or a message for Slack's incoming webhooks."),
  events: z
    .array(z.enum(NOTICE_EVENTS))
    .default([...NOTICE_EVENTS])
    .describe('What is sent. "finished" is the receipt of every teardown, forced or not.'),
});

export type NotificationSettings = z.infer<typeof notificationsSchema>;
