import { Scoped } from '../scope.ts';

export class Webhooks extends Scoped {}
