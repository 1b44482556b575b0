export { PIXEL_PNG } from './conversation/images.ts';
export {
  bash,
  calls,
  closesEarly,
  cutBeforeSignature,
  cutInCall,
  endsWith,
  type Hold,
  hold,
  httpError,
  lengthStop,
  lengthStopInCall,
  rawEvents,
  refuses,
  type Reply,
  says,
  silence,
  streamError,
  thinks,
  usage,
} from './conversation/replies.ts';
export type { SeenMessage, SeenRequest } from './conversation/request.ts';
export { MODEL_ID, MODEL_PRICE, type Rejection, type Responder, ScriptedModel } from './scripted-model.ts';
export { OPENROUTER_COST } from './providers/hosted.ts';
