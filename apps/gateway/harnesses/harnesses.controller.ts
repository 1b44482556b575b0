import { Controller } from '@nestjs/common';
import type { Call } from '../http/call.ts';
import { Serves } from '../http/route.ts';
import { HarnessChoices } from './available.ts';

@Controller()
export class HarnessesController {
  constructor(private readonly choices: HarnessChoices) {}

  @Serves('listHarnesses')
  async list(call: Call<'listHarnesses'>) {
    return { data: await call.read((tx) => this.choices.list(tx)), next_page: null };
  }
}
