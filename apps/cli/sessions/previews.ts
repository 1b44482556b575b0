import { connect } from '../client/connect.ts';
import type { JsonOption } from '../client/declare.ts';
import { relative } from '../terminal/format.ts';
import { printList, printResult, stderr, stdout } from '../terminal/output.ts';

export async function ports(sessionId: string, options: JsonOption): Promise<void> {
  const { data } = await connect().listPorts(sessionId);
  printList(options, data, "Nothing is listening in this session's sandbox.", {
    PORT: ({ port }) => String(port),
    PREVIEW: ({ previewable }) => (previewable ? 'yes' : 'no, it is not bound to localhost'),
  });
}

export async function preview(sessionId: string, port: number, options: JsonOption & { ttl?: number }): Promise<void> {
  const link = await connect().createPreview(sessionId, { port, ttl_seconds: options.ttl });
  printResult(options, link, () => {
    stdout.line(link.url);
    stderr.note(`Anyone with this link can use port ${port}. It expires ${relative(link.expires_at)}.`);
  });
}
