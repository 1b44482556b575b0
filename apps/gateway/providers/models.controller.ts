import { Controller } from '@nestjs/common';
import { describeModel, resolveModel } from '#models';
import { ApiError, invalidRequest, type AvailableModel, type ModelPage, type ModelQuery } from '#protocol';
import { availableModels } from '#sessions';
import { Serves, type ApiRequest } from '../http/route.ts';

@Controller()
export class ModelsController {
  @Serves('listModels')
  async list(request: ApiRequest<'listModels'>) {
    return pageOf(await request.read(availableModels), request.query);
  }

  @Serves('getModel')
  get(request: ApiRequest<'getModel'>) {
    return request.read(async (tx) => {
      const model = resolveModel(request.params.id, await tx.providers.usable(), await tx.account.get());
      if (!model.ok) throw new ApiError('not_found', model.message);
      const chosen = (await availableModels(tx)).find((listed) => listed.default);
      return describeModel(model, chosen?.id === model.info.id);
    });
  }
}

/** The official client pages through models by their ids. */
function pageOf(models: AvailableModel[], { limit = Infinity, after_id, before_id, lifecycle }: ModelQuery): ModelPage {
  const placeOf = (field: string, id: string): number => {
    const index = models.findIndex((model) => model.id === id);
    if (index === -1) throw invalidRequest(`${field}: names no model in the list.`);
    return index;
  };
  const start = after_id === undefined ? 0 : placeOf('after_id', after_id) + 1;
  const end = before_id === undefined ? models.length : placeOf('before_id', before_id);
  const within = models.slice(start, end).filter((model) => lifecycle?.includes(model.lifecycle) ?? true);
  const data = before_id === undefined ? within.slice(0, limit) : within.slice(-limit);
  return {
    data,
    has_more: data.length < within.length,
    first_id: data[0]?.id ?? null,
    last_id: data.at(-1)?.id ?? null,
    next_page: null,
  };
}
