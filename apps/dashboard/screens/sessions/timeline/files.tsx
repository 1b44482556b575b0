import { Badge, Button } from '@mantine/core';
import { Download, PackageOpen } from 'lucide-react';
import { PaddockError } from '#client';
import { isMedia, type ContentBlock } from '#protocol';
import { DownloadButton } from '../../../components/controls.tsx';
import { useFile } from '../../../data/queries.ts';
import { formatBytes, formatCount } from '../../../text/format.ts';
import { VisibleText } from '../../../text/visible-text.tsx';
import type { FoldProps } from './content.tsx';
import type { OutputsItem } from './items.ts';
import classes from './timeline.module.css';

/** Each file that is shown costs a request. */
const FOLDED_FILES = 8;

function FileLink({ id }: { id: string }) {
  const { data: file, error } = useFile(id, { staleTime: 60_000 });
  if (error instanceof PaddockError && error.status === 404)
    return (
      <Badge color="gray" maw="100%">
        <VisibleText text={file ? `${file.filename} was deleted or replaced since` : 'Deleted or replaced since'} />
      </Badge>
    );
  return (
    <DownloadButton
      path={`/v1/files/${encodeURIComponent(id)}/content`}
      maw="100%"
      leftSection={<Download size={14} role="img" aria-label="Download" />}
      rightSection={file && <span className={classes.aside}>{formatBytes(file.size_bytes)}</span>}
    >
      <span className={classes.gist}>
        <VisibleText text={file?.filename ?? id} />
      </span>
    </DownloadButton>
  );
}

/** Lists a message's documents, and the images that it refers to by file id or URL. A URL is shown but never loaded. */
export function AttachedFiles({ content }: { content: ContentBlock[] }) {
  const files = content.flatMap((block, index) => {
    if (!isMedia(block)) return [];
    if (block.source.type === 'file') return [<FileLink key={index} id={block.source.file_id} />];
    if (block.type === 'image' && block.source.type === 'base64') return [];
    const name = [block.type === 'document' && block.title, block.source.type === 'url' && block.source.url];
    return [
      <Badge key={index} color="gray" variant="default" size="lg" fz="xs" maw="100%">
        <VisibleText text={name.filter(Boolean).join(': ') || 'A document'} />
      </Badge>,
    ];
  });
  return files.length > 0 && <div className={classes.files}>{files}</div>;
}

export function OutputsRow({ item: { fileIds }, unfolded, onToggle }: { item: OutputsItem } & FoldProps) {
  const shown = unfolded ? fileIds : fileIds.slice(0, FOLDED_FILES);
  return (
    <div className={classes.box}>
      <div className={classes.summary}>
        <PackageOpen size={15} color="var(--ink-green)" />
        <strong>{formatCount(fileIds.length, 'output')}</strong>
      </div>
      <div className={classes.files}>
        {shown.map((id) => (
          <FileLink key={id} id={id} />
        ))}
        {shown.length < fileIds.length && (
          <Button size="xs" variant="subtle" color="gray" onClick={onToggle}>
            Show {fileIds.length - shown.length} more
          </Button>
        )}
      </div>
    </div>
  );
}
