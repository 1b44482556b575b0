import type { SessionUpdate, ToolCall, ToolCallContent, ToolCallStatus } from '@agentclientprotocol/sdk';
import { callIdOf, isCall, isPlanCall, isResult, toolOf } from '#protocol';
import type { Approval, Delta, ResultEvent, SessionEvent } from '#protocol';
import { describeResolution } from '../approvals/card.ts';
import { plural } from '../terminal/format.ts';
import { oneLine } from '../terminal/visible.ts';
import { fenced, toEditor } from './content.ts';
import { describeCall, textContent } from './describe-call.ts';

/** An update resends all of a call's content, so only this much of its live output is kept. */
const LIVE_CHARS = 8000;

interface OpenToolCall {
  call: ToolCall;
  notes: ToolCallContent[];
  tail: string;
  /** The offset that the next piece of live output should have. */
  nextOffset: number;
}

/** The tool calls and jobs that the editor shows as running. */
export class EditorToolCalls {
  private readonly open = new Map<string, OpenToolCall>();

  constructor(private readonly send: (update: SessionUpdate) => void) {}

  event(event: SessionEvent): void {
    if (isCall(event) && !isPlanCall(event)) this.begin(describeCall(event.id, toolOf(event), event.input));
    if (event.type === 'agent.custom_tool_use' && event.evaluated_permission !== 'deny')
      this.note(event.id, `A custom tool: another client must send the result of ${event.id}.`);
    if (event.type === 'job.started') {
      const title = oneLine(`Job: ${event.description}`);
      this.begin({ toolCallId: event.job_id, title, kind: 'execute', status: 'in_progress' });
    }
    this.progress(event);
  }

  /** Updates the calls that are shown. These include a child session's calls that asked for approval. */
  progress(event: SessionEvent): void {
    if (isResult(event)) return this.result(event);
    switch (event.type) {
      case 'tool.started':
        return this.show(event.tool_use_id, 'in_progress');
      case 'approval.resolved': {
        const ending = describeResolution(event);
        // An editor that ignores the withdrawal of a request still drops its buttons when the status changes.
        const status = event.status === 'allowed' ? 'in_progress' : 'failed';
        return this.note(event.tool_use_id, typeof ending === 'string' ? ending : ending.text, status);
      }
      case 'tool.waiting':
        if (event.device) this.note(event.tool_use_id, `On the device ${event.device.name}`);
        if (event.child_session_id) this.note(event.tool_use_id, `In the child session ${event.child_session_id}`);
        return;
      case 'monitor.event': {
        const dropped = event.dropped > 0 ? `[${plural(event.dropped, 'line')} dropped]\n` : '';
        return this.print(event.job_id, `${event.lines.join('\n')}\n${dropped}`);
      }
      case 'job.ended':
        this.note(event.job_id, event.message, event.exit_code === 0 ? 'completed' : 'failed');
        return void this.open.delete(event.job_id);
      default:
    }
  }

  output({ event_id: id, text, offset }: Delta): void {
    const open = this.open.get(id);
    if (!open || offset + text.length <= open.nextOffset) return;
    // After a reconnection the output comes again from its start.
    this.print(id, offset > open.nextOffset ? `\n…\n${text}` : text.slice(open.nextOffset - offset));
    open.nextOffset = offset + text.length;
  }

  /** The call that an approval is about. A child session's call is first shown here. */
  asking({ tool_use_id: id, tool, input }: Approval): ToolCall {
    return this.open.get(id)?.call ?? this.begin(describeCall(id, tool, input));
  }

  private begin(call: ToolCall): ToolCall {
    this.open.set(call.toolCallId, { call, notes: [], tail: '', nextOffset: 0 });
    this.send({ sessionUpdate: 'tool_call', ...call });
    return call;
  }

  private note(id: string, words: string, status?: ToolCallStatus): void {
    this.open.get(id)?.notes.push(textContent(oneLine(words)));
    this.show(id, status);
  }

  private print(id: string, text: string): void {
    const open = this.open.get(id);
    if (!open) return;
    open.tail += text;
    if (open.tail.length > LIVE_CHARS) open.tail = `…${open.tail.slice(-LIVE_CHARS).toWellFormed()}`;
    this.show(id);
  }

  private result(event: ResultEvent): void {
    const id = callIdOf(event);
    const output = event.content.map((block): ToolCallContent => {
      return block.type === 'text' ? textContent(fenced(block.text)) : { type: 'content', content: toEditor(block) };
    });
    this.show(id, event.is_error ? 'failed' : 'completed', output);
    this.open.delete(id);
  }

  private show(toolCallId: string, status?: ToolCallStatus, result?: ToolCallContent[]): void {
    const open = this.open.get(toolCallId);
    if (!open) return;
    // The diff of a failed call is dropped, since it would look like a change that was made.
    const diffs = status === 'failed' ? [] : (open.call.content ?? []);
    const output = result ?? (open.tail ? [textContent(fenced(open.tail))] : []);
    this.send({ sessionUpdate: 'tool_call_update', toolCallId, status, content: [...diffs, ...open.notes, ...output] });
  }
}
