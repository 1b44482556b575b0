export { PIXEL_PNG } from './images.ts';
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
} from './replies.ts';
export type { SeenMessage, SeenRequest } from './request.ts';
export { MODEL_ID, MODEL_PRICE, type Rejection, type Responder, ScriptedModel } from './scripted-model.ts';
export { OPENROUTER_COST } from './services/hosted.ts';
