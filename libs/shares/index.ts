export { FairShare } from './fair-share.ts';
