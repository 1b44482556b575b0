import { z } from 'zod';

const MAX_VARIABLES = 100;
const MAX_CHARS = 32_768;

// Bash maintains these variables itself. Assigning to some of them evaluates the value, which would run code that nobody judged.
export const BASH_MANAGED =
  /^(_|__paddock.*|__proto__|BASH(?!_ENV$)(_.*|OPTS|PID)?|COMP_.*|DIRSTACK|EPOCH(REALTIME|SECONDS)|E?UID|FUNC(NAME|NEST)|GROUPS|HISTCMD|IFS|LINENO|MAILCHECK|(OLD)?PWD|OPTIND|PIPESTATUS|PPID|PS[0-4]|S?RANDOM|SECONDS|SHELLOPTS|SHLVL)$/;

/** These make programs use the proxy and trust it. */
const PROXY_VARIABLES =
  /^((HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|(CURL|REQUESTS)_CA_BUNDLE|GIT_SSL_CAINFO|PIP_CERT|NODE_(EXTRA_CA_CERTS|USE_ENV_PROXY|OPTIONS)|JAVA_TOOL_OPTIONS)$/i;

function problemWith(name: string): string | null {
  if (!/^[A-Za-z_]\w{0,254}$/.test(name)) return 'must be the name of an environment variable, such as CI';
  if (PROXY_VARIABLES.test(name)) return "is set by Paddock, so that programs can use the sandbox's proxy";
  if (BASH_MANAGED.test(name) || name === 'BASH_ENV') return 'belongs to bash, and cannot be set';
  return null;
}

export const isSettableVariable = (name: string): boolean => problemWith(name) === null;

export const EnvironmentVariables = z.record(z.string(), z.string());
export type EnvironmentVariables = z.infer<typeof EnvironmentVariables>;

export const EnvironmentVariablesParams = z
  .record(
    z.string(),
    z.string().refine((value) => !value.includes('\0'), 'must have no NUL character'),
  )
  .superRefine((variables, context) => {
    const entries = Object.entries(variables);
    if (entries.length > MAX_VARIABLES || entries.flat().join('').length > MAX_CHARS) {
      const message = `must be at most ${MAX_VARIABLES} variables, with ${MAX_CHARS} characters in their names and values`;
      return context.addIssue({ code: 'custom', message });
    }
    for (const [name] of entries) {
      const problem = problemWith(name);
      if (problem) context.addIssue({ code: 'custom', message: `${JSON.stringify(name)} ${problem}` });
    }
  })
  .describe('Variables for every command. An update replaces them all. They are not secret: keep secrets in a vault.');
