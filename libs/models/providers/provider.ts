import type { ProviderModel, ProviderType, ReportedModels } from '#protocol';

export interface ProviderConfig {
  id: string;
  name: string;
  type: ProviderType;
  baseUrl: string | null;
  models: ProviderModel[];
  reported: ReportedModels;
  shared: boolean;
}
