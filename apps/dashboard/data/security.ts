import { z } from 'zod';

/** The nonce for any library that adds a style element. The gateway makes a new one for each page load. */
export const styleNonce = document.querySelector<HTMLMetaElement>('meta[name=style-nonce]')?.content ?? '';

// The scroll lock of Mantine's dialogs looks for the nonce under this name.
Object.assign(globalThis, { __webpack_nonce__: styleNonce });

// Otherwise Zod compiles its schemas with eval, which the content security policy forbids.
z.config({ jitless: true });
