import { Scoped } from '../scope.ts';

export class Members extends Scoped {}
