import { Controller, Inject } from '@nestjs/common';
import { extensionOf, found, mediaTypeOf, ApiError, UNKNOWN_MEDIA_TYPE, UploadFile, validate } from '#protocol';
import { SETTINGS, type Settings } from '#settings';
import { contentOf, FileDraft, type TenantTx } from '#store';
import { Authenticator } from '../auth/authenticator.ts';
import type { Call } from '../http/call.ts';
import { download } from '../http/download.ts';
import { readForm, type FormFile, type FormRules } from '../http/form.ts';
import { Serves } from '../http/route.ts';

const MAX_NAME_LENGTH = 500;
const Options = UploadFile.omit({ file: true });

const get = async (tx: TenantTx, id: string) => found(await tx.files.get(id), 'file', id);

function describe({ filename: path, mediaType }: FormFile): { filename: string; mimeType: string } {
  const name = path.slice(Math.max(path.lastIndexOf('/'), path.lastIndexOf('\\')) + 1);
  if (name.length > MAX_NAME_LENGTH || /\p{Cc}/u.test(name))
    throw new ApiError(
      'invalid_request',
      `file: its name may have ${MAX_NAME_LENGTH} characters, and no control character.`,
    );
  const declared = mediaType !== UNKNOWN_MEDIA_TYPE && /^[\w.+-]{1,127}\/[\w.+-]{1,127}$/.test(mediaType);
  const mimeType = declared ? mediaType : mediaTypeOf(name);
  return { filename: name || ['unnamed', extensionOf(mimeType) ?? []].flat().join('.'), mimeType };
}

const rulesFor = (maxBytes: number): FormRules => ({
  field: 'file',
  files: { max: 1, refusal: new ApiError('invalid_request', 'file: is given twice. Upload one file a request.') },
  bytes: {
    max: maxBytes,
    refusal: new ApiError(
      'too_large',
      `file: is larger than ${maxBytes} bytes (PADDOCK_MAX_FILE_BYTES). Compress or split it.`,
    ),
  },
});

@Controller()
export class FilesController {
  constructor(
    private readonly authenticator: Authenticator,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  @Serves('uploadFile')
  async upload(call: Call<'uploadFile'>) {
    const { raw } = call.request;
    const draft = new FileDraft(call.read, this.settings.PADDOCK_STORAGE_MB);
    try {
      const described: ReturnType<typeof describe>[] = [];
      const fields = await readForm(raw, rulesFor(this.settings.PADDOCK_MAX_FILE_BYTES), async (file) => {
        described.push(describe(file));
        for await (const bytes of file.content) await draft.write(bytes);
      });
      const [file] = described;
      if (!file) throw new ApiError('invalid_request', 'file: is required, as from curl -F file=@PATH.');
      const details = { ...file, expiresInSeconds: validate(Options, fields, 'body').expires_in_seconds };
      // An upload can take minutes, in which its key may have been revoked.
      await this.authenticator.admit(raw, 'developer');
      return await call.commit(
        async (tx) => {
          const stored = await draft.finish(tx, details);
          call.audit(tx, 'file.uploaded', stored.id, { filename: stored.filename, size_bytes: stored.size_bytes });
          return stored;
        },
        [details, draft.sha256],
      );
    } finally {
      await draft.close();
    }
  }

  @Serves('listFiles')
  list(call: Call<'listFiles'>) {
    return call.read((tx) => tx.files.list(call.query));
  }

  @Serves('getFile')
  get(call: Call<'getFile'>) {
    return call.read((tx) => get(tx, call.params.id));
  }

  @Serves('downloadFile')
  async download(call: Call<'downloadFile'>) {
    const file = await call.read((tx) => get(tx, call.params.id));
    return download(call.reply, file.filename, contentOf(file, call.read), file.size_bytes);
  }

  @Serves('deleteFile')
  delete(call: Call<'deleteFile'>) {
    return call.commit(async (tx) => {
      const { id, filename } = await get(tx, call.params.id);
      tx.files.delete(id);
      call.audit(tx, 'file.deleted', id, { filename });
      return { id, type: 'file_deleted' as const };
    });
  }
}
