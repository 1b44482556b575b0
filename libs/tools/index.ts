import type { SessionAgent, SessionResource, ToolSwitch } from '#protocol';
import { bash, bashWithJobs } from './shell/bash.ts';
import { delegate } from './children/delegate.ts';
import { deviceCall, listDevices, toolsOn } from './devices/tools.ts';
import { edit } from './files/edit.ts';
import { glob } from './files/glob.ts';
import { grep } from './files/grep.ts';
import { job } from './jobs/job.ts';
import { recall, remember } from './memory/tools.ts';
import { submitFinding } from './findings/submit-finding.ts';
import { monitor } from './jobs/monitor.ts';
import { read } from './files/read.ts';
import type { Tool } from './base/tool.ts';
import { updatePlan } from './plan/update-plan.ts';
import { waitForJob } from './jobs/wait-for-job.ts';
import { webFetch } from './network/web-fetch.ts';
import { write } from './files/write.ts';

export { asJudged } from './shell/bash.ts';
export type { ChildOrder } from './children/delegate.ts';
export { DEVICE_FILE_TOOLS, DEVICE_TOOLS, DeviceCommand, type DeviceControl } from './devices/tools.ts';
export type { JobControl, JobOrder, JobSource, Launch } from './jobs/control.ts';
export { mcpResult } from './mcp/result.ts';
export type { MemoryAccess, Remembered, Shelved } from './memory/tools.ts';
export type { Missing } from './files/suggestions.ts';
export { withSendableImages } from './images/fit-request.ts';
export type { SubmitFinding } from './findings/submit-finding.ts';
export { jobProgram } from './shell/script.ts';
export { Terminal } from './shell/terminal.ts';
export type * from './base/tool.ts';
export type { Page, WebAccess } from './network/web-fetch.ts';

/** What decides which of Paddock's tools a session has. */
export interface Equipment {
  agent: Pick<SessionAgent, 'paddock' | 'skills'>;
  /** An attached memory store switches `memory` on, since the core's clients know of no switch. */
  resources?: readonly SessionResource[];
  /** Set in a child session whose tools all run on this device. */
  device?: { id: string; name: string } | null;
}

const SWITCHED: Record<ToolSwitch, Tool[]> = {
  jobs: [job, waitForJob],
  monitor: [job, waitForJob, monitor],
  delegate: [delegate],
  memory: [remember, recall],
  findings: [submitFinding],
  devices: [listDevices, deviceCall],
  plan: [updatePlan],
};

/** The agent's toolset may still turn off those that are not `own`. */
export function toolsFor({ agent, device, resources = [] }: Equipment): Tool[] {
  if (device) return toolsOn(device);
  const attached = resources.some(({ type }) => type === 'memory_store') ? SWITCHED.memory : [];
  const own = [...new Set([...agent.paddock.tools.flatMap((name) => SWITCHED[name]), ...attached])];
  return [
    own.includes(job) ? bashWithJobs : bash,
    read,
    write,
    edit,
    glob,
    grep,
    webFetch,
    ...own.map((tool): Tool => ({ ...tool, own: true })),
  ];
}
