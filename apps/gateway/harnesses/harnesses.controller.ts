import { Controller } from '@nestjs/common';
import { Serves, type ApiRequest } from '../http/route.ts';
import { Service } from '../http/service.ts';
import { listHarnesses } from './available.ts';

@Controller()
export class HarnessesController extends Service {
  @Serves('listHarnesses')
  async list(request: ApiRequest<'listHarnesses'>) {
    return { data: await request.read((tx) => listHarnesses(tx)), next_page: null };
  }
}
