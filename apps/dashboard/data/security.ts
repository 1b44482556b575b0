import { z } from 'zod';

/** For a library that adds a style element. The gateway makes a new one for each page. */
export const styleNonce = document.querySelector<HTMLMetaElement>('meta[name=style-nonce]')?.content ?? '';

// The scroll lock of Mantine's dialogs looks for the nonce under this name.
Object.assign(globalThis, { __webpack_nonce__: styleNonce });

// Zod would compile its schemas with eval.
z.config({ jitless: true });
