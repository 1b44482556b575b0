import type { SessionAgent, SessionResource, ToolSwitch } from '#protocol';
import { bash, bashWithJobs } from './bash.ts';
import { delegate } from './delegate.ts';
import { deviceCall, listDevices, toolsOn } from './devices.ts';
import { edit } from './edit.ts';
import { glob } from './glob.ts';
import { grep } from './grep.ts';
import { job } from './job.ts';
import { recall, remember } from './memory.ts';
import { submitFinding } from './submit-finding.ts';
import { monitor } from './monitor.ts';
import { read } from './read.ts';
import type { Tool } from './tool.ts';
import { updatePlan } from './update-plan.ts';
import { waitForJob } from './wait-for-job.ts';
import { webFetch } from './web-fetch.ts';
import { write } from './write.ts';

export { asJudged } from './bash.ts';
export type { ChildOrder } from './delegate.ts';
export { DEVICE_FILE_TOOLS, DEVICE_TOOLS, DeviceCommand, type DeviceControl } from './devices.ts';
export type { JobControl, JobOrder, JobSource, Launch } from './jobs.ts';
export { mcpResult } from './mcp-result.ts';
export type { MemoryAccess, Remembered, Shelved } from './memory.ts';
export type { Missing } from './near.ts';
export { withSendableImages } from './request-images.ts';
export type { SubmitFinding } from './submit-finding.ts';
export { jobProgram } from './shell-script.ts';
export { Terminal } from './terminal.ts';
export type * from './tool.ts';
export type { Page, WebAccess } from './web-fetch.ts';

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
