import { Scoped } from '../scope.ts';

export class PastCalls extends Scoped {}
