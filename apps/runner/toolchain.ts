import { newId, shorten, storableText } from '#protocol';
import { collect, shellScript, type Sandboxes } from '#sandbox';

const PROBE_MS = 20_000;
const MAX_BYTES = 16_384;

/** A model chooses its syntax by these versions. The other programs are only looked for, since some take a second to start. */
const VERSIONED = 'node python3 go rustc java ruby php gcc';
const OTHERS = 'git rg curl jq make cmake npm pnpm yarn bun deno pip3 uv cargo mvn gradle dotnet sqlite3 gh';

const PROBE = `
(. /etc/os-release; echo "system=$PRETTY_NAME") 2>/dev/null
echo "machine=$HOSTTYPE"
for name in ${VERSIONED}; do
  hash $name 2>/dev/null || continue
  flag=--version
  [[ $name == go ]] && flag=version
  [[ $name == java ]] && flag=-version
  said=$(env -u JAVA_TOOL_OPTIONS timeout 10 $name $flag 2>&1) || continue
  [[ $said =~ [0-9]+\\.[0-9]+ ]]
  echo "$name=$BASH_REMATCH"
done
for name in ${OTHERS}; do hash $name 2>/dev/null && echo "$name="; done
:`;

/** Says what this runner's sandboxes offer, for the system prompt. It is empty if nothing is known. */
export async function describeToolchain(sandboxes: Sandboxes): Promise<string> {
  const owner = { tenantId: 'probe', sessionId: newId('sesn'), tenantNumber: 0 };
  const command = { argv: shellScript(PROBE), readOnly: true, offline: true, timeoutMs: PROBE_MS };
  const { outcome, stdout } = await collect(sandboxes.get(owner), command, MAX_BYTES).finally(() =>
    sandboxes.purge(owner),
  );
  return outcome.kind === 'exited' ? describe(storableText(stdout.toString())) : '';
}

function describe(output: string): string {
  const found = new Map([...output.matchAll(/^(\w+)=(.*)$/gm)].map(([, name = '', value = '']) => [name, value]));
  const programs = `${VERSIONED} ${OTHERS}`.split(' ');
  const present = programs.filter((name) => found.has(name)).map((name) => `${name} ${found.get(name)}`.trim());
  const absent = programs.filter((name) => !found.has(name));
  return [
    `The system is ${shorten(found.get('system') || 'Linux', 100)} on ${found.get('machine')}.`,
    `Among its programs: ${present.join(', ')}.`,
    ...(absent.length > 0 ? [`Not installed: ${absent.join(', ')}.`] : []),
  ].join(' ');
}
