import { readSettings } from '#settings';
import { maintainDatabase } from '../server/data/database.ts';

export async function adopt({ json }: { json?: true }): Promise<void> {
  const status = await maintainDatabase(readSettings(process.env), (database) => database.sealedSecrets().adopt());
  const text =
    `Servers can now start with the key ${status.key_id}. ${status.secrets.unreadable} stored secrets do not open with it: ` +
    'enter them again, or give their key as PADDOCK_SPARE_SECRET_KEY if it turns up. None was deleted.';
  console.log(json ? JSON.stringify(status) : text);
}
