import { build } from './compile.js';

build();
