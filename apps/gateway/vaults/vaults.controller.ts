import { Controller } from '@nestjs/common';
import { found } from '#protocol';
import type { Call } from '../http/call.ts';
import { checkExpected } from '../http/expected.ts';
import { patchMetadata } from '../http/metadata.ts';
import { Serves } from '../http/route.ts';
import { lockLiveVault } from './references.ts';

@Controller()
export class VaultsController {
  @Serves('createVault')
  create(call: Call<'createVault'>) {
    const { display_name, metadata = {} } = call.body;
    return call.commit(async (tx) => {
      const vault = await tx.vaults.create({ displayName: display_name, metadata });
      call.audit(tx, 'vault.created', vault.id, { display_name, metadata });
      return vault;
    });
  }

  @Serves('listVaults')
  list(call: Call<'listVaults'>) {
    return call.read((tx) => tx.vaults.list(call.query));
  }

  @Serves('getVault')
  async get(call: Call<'getVault'>) {
    return found(await call.read((tx) => tx.vaults.get(call.params.id)), 'vault', call.params.id);
  }

  @Serves('updateVault')
  update(call: Call<'updateVault'>) {
    const { id } = call.params;
    return call.commit(async (tx) => {
      const current = await lockLiveVault(tx, id);
      checkExpected(call.body, current);
      const displayName = call.body.display_name ?? current.display_name;
      const metadata = patchMetadata(current.metadata, call.body.metadata);
      call.audit(tx, 'vault.updated', id, { display_name: displayName, metadata });
      return tx.vaults.update(id, { displayName, metadata });
    });
  }

  @Serves('archiveVault')
  archive(call: Call<'archiveVault'>) {
    const { id } = call.params;
    return call.commit(async (tx) => {
      const vault = found(await tx.vaults.lock(id), 'vault', id);
      if (vault.archived_at) return vault;
      const credential_ids = (await tx.credentials.archive(id)).map((credential) => credential.id);
      call.audit(tx, 'vault.archived', id, { display_name: vault.display_name, credential_ids });
      return tx.vaults.update(id, { archivedAt: new Date() });
    });
  }

  @Serves('deleteVault')
  delete(call: Call<'deleteVault'>) {
    const { id } = call.params;
    return call.commit(async (tx) => {
      const { display_name } = found(await tx.vaults.lock(id), 'vault', id);
      await tx.vaults.delete(id);
      call.audit(tx, 'vault.deleted', id, { display_name });
      return { id, vault_id: id, type: 'vault_deleted' as const };
    });
  }
}
