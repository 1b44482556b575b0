// Calls that run elsewhere: in a child session or on a device.
import type { Draft } from '#protocol';
import type { Answer } from './tool.ts';

/** Append it under the session's lock. The first answer to a call counts, and none does after its withdrawal. */
export const answered = (callId: string, answer: Answer): Extract<Draft, { type: 'tool.answered' }> => ({
  type: 'tool.answered',
  tool_use_id: callId,
  private: answer,
});
