import { Button, Menu, type ButtonProps } from '@mantine/core';
import { FileArchive, Folder } from 'lucide-react';
import { useRef, type ChangeEvent } from 'react';

/** React's types lack this attribute. */
const FOLDER = { webkitdirectory: '' };

interface UploadMenuProps extends ButtonProps {
  onChoose: (files: File[]) => void;
}

/** A browser's file picker takes either a folder or files, so a menu asks which first. */
export function UploadMenu({ onChoose, ...button }: UploadMenuProps) {
  const folder = useRef<HTMLInputElement>(null);
  const single = useRef<HTMLInputElement>(null);
  function chosen({ currentTarget: input }: ChangeEvent<HTMLInputElement>): void {
    if (input.files?.length) onChoose([...input.files]);
    // Reset the input, so that choosing the same files again after a fix counts as a change.
    input.value = '';
  }
  return (
    <>
      <Menu position="bottom-end">
        <Menu.Target>
          <Button {...button} />
        </Menu.Target>
        <Menu.Dropdown>
          <Menu.Item leftSection={<Folder size={15} />} onClick={() => folder.current?.click()}>
            A folder with a SKILL.md
          </Menu.Item>
          <Menu.Item leftSection={<FileArchive size={15} />} onClick={() => single.current?.click()}>
            A zip, a .tar.gz, or a SKILL.md alone
          </Menu.Item>
        </Menu.Dropdown>
      </Menu>
      <input ref={folder} type="file" hidden {...FOLDER} onChange={chosen} />
      <input ref={single} type="file" hidden accept=".zip,.skill,.tar,.gz,.tgz,.md" onChange={chosen} />
    </>
  );
}
